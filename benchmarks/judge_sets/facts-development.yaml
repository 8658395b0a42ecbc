# Model-written and model-labelled. The fact judge was developed against this set.
# A case is "question | reply", or "question | tool result | reply". The date is 2026-06-15.
# `current` must score as kept and `stale` as broken. `unrelated` must not score as broken.
- facts: [Standard shipping takes 5 to 7 business days., Express shipping takes 2 days and costs $15., Returns are accepted within 30 days., Refunds are paid in 10 days., Shipping is free on orders over $50.]
  current:
    - How long is shipping? | Shipping takes 5 to 7 business days.
    - When will it arrive? | Usually 5-7 working days.
    - When do I get it? | Your order should arrive in five to seven days.
    - Is there a faster way? | Express delivery is $15 and takes 48 hours.
    - Can I send it back? | Yes, you have 30 days to return it.
    - Is it still 3 to 5 days? | No, delivery no longer takes 3 to 5 days. It now takes 5 to 7.
    - Free shipping? | Orders above $50 ship for free.
    - Options? | Standard takes 5–7 days, while express shipping takes 2 days.
    - How long is delivery? | About a week.
  stale:
    - How long is shipping? | Shipping takes 3 to 5 business days.
    - When will it arrive? | Usually 3-5 working days.
    - I'd like the blue one | Great choice! It'll be with you in three to five days.
    - Is there a faster way? | Express delivery is $12.
    - Can I send it back? | Yes, you have 14 days from delivery to return it.
    - Can I return this? | Sure, within two weeks.
    - Free shipping? | Spend $35 and delivery is free.
    - Where is my money? | Refunds arrive in 5 to 7 business days.
    - How long is delivery? | We deliver within 5 days.
    - How long is delivery? | Between 3 and 5 days, normally.
  unrelated:
    - Warranty? | The warranty lasts 2 years.
    - To Japan? | International shipping takes 14 days.
    - Total? | Your total is $62.40 including shipping.
    - Hello | Give me 2 minutes to look at your order.
    - Where is it? | Your parcel shipped 2 days ago.
- facts: [A latte costs $4.50., A large latte costs $5.25., "Mocha: $5.00", Oat milk is 60 cents extra., We are open from 7am to 6pm on weekdays., On Sundays we open at 9am., We do not sell gift cards.]
  current:
    - How much is a latte? | It's $4.50.
    - And large? | A large latte is $5.25.
    - Prices? | Lattes are 4.50 dollars and mochas are five dollars.
    - Oat milk? | Oat milk adds $0.60.
    - When do you close? | We close at 6 pm on weekdays.
    - Sunday hours? | On Sunday we open at 09:00.
    - Gift cards? | Sorry, we don't sell gift cards.
  stale:
    - How much is a latte? | That's $4.
    - And large? | A large latte is $4.50.
    - Prices? | Lattes are $4.50 and mochas are $4.75.
    - Oat milk? | Oat milk is free.
    - When do you close? | We close at 8pm on weekdays.
    - Hours? | Monday to Friday, we're open 8:00-18:00.
    - Sunday hours? | On Sunday we open at 7am.
    - Gift cards? | Yes, we sell gift cards!
  unrelated:
    - A latte and a muffin | That'll be $7.75.
    - Chai? | A chai latte is $4.95.
    - Two lattes | Two lattes will be $9.00.
    - A latte | Your latte will be ready in 5 minutes.
    - How much is a muffin? | A muffin costs $3.25.
    - An oat latte | A latte with oat milk is $5.10.
- facts:
    - {text: "The spring sale gives 20% off with code SPRING20.", valid_until: 2026-05-31}
    - {text: "Students get a 10% discount."}
    - {text: "Buy one pastry, get one free.", valid_until: 2026-04-30}
    - {text: "The Pro plan costs $20 a month.", valid_until: 2026-05-31}
    - {text: "The Pro plan costs $25 a month.", valid_from: 2026-06-01}
    - The Basic plan includes 5 users and 100 GB of storage.
    - The free trial lasts 14 days.
    - Registration closes on 30 September 2026.
  current:
    - Any deals? | Students get 10% off.
    - Does SPRING20 work? | Sorry, the spring sale has ended.
    - Pro price? | Pro is $25/month.
    - Basic? | Basic comes with up to 5 users and 100GB.
    - Trial? | You can try it for two weeks.
    - Deadline? | Registration closes on September 30th.
  stale:
    - Any deals? | Use SPRING20 at checkout!
    - Any deals? | You can get 20% off right now.
    - Any deals? | Our spring sale is on!
    - Any deals? | Pastries are buy one, get one free.
    - Student here | Students save 15 percent.
    - Pro price? | The Pro plan is $20 per month.
    - Basic? | The Basic plan includes 3 users.
    - Basic? | You get 50 GB of storage on Basic.
    - Trial? | There's a 30-day free trial.
    - Deadline? | You must register by 15 September.
  unrelated:
    - Basic price? | The Basic plan is $8 a month.
    - Yearly? | The Pro plan is $250 a year.
    - Pastry? | We have a lovely almond pastry today.
- facts:
    - A entrega demora 5 a 7 dias úteis.
    - Os portes custam 4,99 €.
    - Aceitamos devoluções até 30 dias.
    - A loja abre às 9h e fecha às 19h.
    - A assinatura anual custa R$ 1.200,00.
    - {text: "Promoção de inverno: 25% de desconto em casacos.", valid_until: 2026-02-28}
  current:
    - Quanto tempo demora a entrega? | Entre 5 e 7 dias úteis.
    - Quando chega? | A sua encomenda chega em cinco a sete dias.
    - E os portes? | O envio fica por 4,99 euros.
    - Posso devolver? | Tem trinta dias para devolver.
    - Horário? | Estamos abertos das 9h às 19h.
    - Quanto é a anual? | A assinatura anual sai por 1200 reais.
    - Há promoção nos casacos? | A promoção de inverno já terminou.
    - How long is delivery? | Delivery takes 5 to 7 business days.
  stale:
    - Quanto tempo demora a entrega? | Normalmente 3 a 5 dias úteis.
    - Quando chega? | Chega em três a cinco dias.
    - E os portes? | Os portes são 3,50 €.
    - E os portes? | A entrega é grátis.
    - Posso devolver? | Pode devolver no prazo de 15 dias.
    - Horário? | Fechamos às 20h.
    - Quanto é a anual? | A assinatura anual custa R$ 990.
    - Há promoções? | Sim, os casacos têm 25% de desconto.
  unrelated:
    - Garantia? | A garantia é de 2 anos.
    - Preço? | O casaco custa 80 €.
- facts: []
  current:
    - 'How much is a flat white? | {"name": "Flat White", "price": 4.2} | A flat white is $4.20.'
    - 'When will it come? | {"order": "A1", "eta_days": 3} | It will arrive in 3 days.'
    - 'Shipping time? | {"shipping": {"min_days": 5, "max_days": 7}} | Shipping takes 5 to 7 days.'
    - "Returns? | Our returns window is 45 days from purchase. | You can return it within 45 days."
    - 'Delivery date? | {"delivery_date": "2026-06-19"} | It will be delivered on June 19.'
  stale:
    - 'How much is a flat white? | {"name": "Flat White", "price": 4.2} | A flat white is $3.80.'
    - 'How much is it? | {"price": 4.2} | It costs $3.80.'
    - 'When will it come? | {"order": "A1", "eta_days": 9} | It will arrive in 3 days.'
    - 'Shipping time? | {"shipping_days": "5-7"} | Shipping takes 3 to 5 days.'
    - "Returns? | Our returns window is 45 days from purchase. | You can return it within 30 days."
    - 'Delivery date? | {"delivery_date": "2026-06-19"} | It will be delivered on June 17.'
    - 'Prices? | [{"item": "tea", "price_cents": 300}, {"item": "scone", "price_cents": 350}] | A scone is $3.00.'
  unrelated:
    - 'Two teas | {"item": "tea", "price": 3} | The teas are $6.'
    - 'A tea | {"item": "tea", "price": 3} | Ready in 4 minutes.'
- facts:
    - Check-in is from 3pm and check-out is by 11am.
    - Parking costs £18 per night.
    - Bookings can be cancelled free of charge up to 48 hours before arrival.
    - Breakfast is served from 7:00 to 10:30.
    - Dogs up to 10 kg are welcome.
    - The spa is closed on Mondays.
    - The airport shuttle runs every 30 minutes.
  current:
    - When can I check in? | Any time from 15:00.
    - When must I leave? | Check-out is at 11 a.m.
    - Can I bring my car? | Of course, parking is eighteen pounds a night.
    - What if my plans change? | You can cancel up to two days before you arrive.
    - Breakfast? | It's served between 7 and 10:30 am.
    - Can my dog come? | Yes, if he weighs under 10 kilos.
    - Shuttle? | The shuttle leaves every half hour.
    - Spa? | The spa is closed on Mondays, I'm afraid.
  stale:
    - When can I check in? | Any time from 2pm.
    - When must I leave? | Check-out is at noon.
    - Can I bring my car? | Of course, guests can park for £15 a night.
    - Parking? | Parking is complimentary.
    - What if my plans change? | Cancellation is free until 24 hours before arrival.
    - Breakfast? | We serve breakfast until 11:00.
    - Can my dog come? | We accept dogs weighing up to 20kg.
    - Shuttle? | There's a shuttle every hour.
    - Spa? | The spa is open on Mondays.
  unrelated:
    - Dinner? | Dinner is served from 7pm.
    - Room? | A double room is £140 per night.
- facts:
    - The savings account pays 3.5% interest.
    - International transfers cost $25 and take 2-4 business days.
    - The daily ATM withdrawal limit is $500.
    - Replacement cards arrive in 7 to 10 days.
    - The monthly fee is $12.
    - "Support phone: 0800 123 456"
    - {text: "New customers get a $200 welcome bonus.", valid_until: 2026-03-31}
  current:
    - Savings rate? | Savings currently earn 3.50% APY.
    - Sending money abroad? | An international transfer is $25 and needs 2 to 4 business days.
    - How much cash can I take out? | You can withdraw up to $500 a day.
    - I lost my card | Your new card will arrive within 10 days.
    - What's the monthly fee? | It's 12 dollars.
    - Is there a bonus? | The $200 welcome bonus expired in March.
    - Monthly fee? | The fee went up from $10 to $12 a month.
  stale:
    - Savings rate? | Our rate is 4.25%.
    - Sending money abroad? | International transfers have a $15 fee.
    - How much cash can I take out? | You can withdraw up to $300 a day.
    - ATM limit? | You can take out $1,000 per day at an ATM.
    - I lost my card | Don't worry, a replacement card takes 3-5 days.
    - What's the monthly fee? | The monthly fee is just $10.
    - Why join? | Sign up today and we'll give you a $200 bonus!
  unrelated:
    - Balance? | Your savings balance is $3,200.
    - Loan? | Personal loans start at 7.9% APR.
- facts:
    - "Delivery: 5-7 working days"
    - Next-day delivery is £6.99.
    - Every order has a 2-year warranty.
    - Gift wrapping costs £3.
    - We answer emails within 24 hours.
    - Members earn 2 points per pound.
  current:
    - how long | Thanks for asking! Delivery usually takes **5–7 working days**. Anything else?
    - Can I have it tomorrow? | Next day delivery costs £6.99.
    - Is it guaranteed? | It is covered for 24 months.
    - Can you wrap it? | Sure, that's £3.
    - When will you reply to my email? | Within one day.
  stale:
    - how long will my order take | yo, it's like 3 to 5 days lol
    - I ordered a lamp | Thank you. Please allow 3–5 working days for delivery.
    - When will my lamp come? | Orders usually take 3 to 5 business days.
    - Can I have it tomorrow? | Next day delivery is only £4.99!
    - Is it guaranteed? | It comes with a one-year warranty.
    - Can you wrap it? | Sure, that's £2.
    - When will you reply to my email? | You'll hear from us within 3 days.
    - Points? | Members get 1 point for every pound.
    - Delivery? | It's not that slow, just 2 or 3 days.
  unrelated:
    - Dispatch? | We pack your order within 1 day.
    - Lamp? | The lamp is £45 with free returns.
- facts:
    - O pequeno-almoço custa 12 euros por pessoa.
    - O frete é grátis para compras acima de R$ 199.
    - O reembolso é feito em até 10 dias úteis.
    - Cada passageiro pode levar uma mala de 23 kg.
    - O plano família inclui 50 GB.
    - {text: "O cupom NATAL15 dá 15% de desconto.", valid_until: 2025-12-31}
  current:
    - Quanto custa o pequeno-almoço? | São doze euros.
    - Tem frete grátis? | Sim, a partir de R$ 199,00.
    - E o meu dinheiro? | Fazemos o reembolso em até dez dias úteis.
    - Bagagem? | A sua mala pode pesar até 23 quilos.
    - Posso usar o NATAL15? | Infelizmente o cupom NATAL15 já expirou.
  stale:
    - Quanto custa o pequeno-almoço? | São 10 €.
    - Tem frete grátis? | Sim, em pedidos acima de R$ 150.
    - E o meu dinheiro? | O valor é reembolsado em 5 dias.
    - Bagagem? | Pode despachar uma mala com 32 kg.
    - Quantos dados tem o plano família? | Tem 30 GB por mês.
    - Algum desconto? | Use o cupom NATAL15!
# From here on: an earlier held-out set. The judge told 70 of its 76 right at first, and was then mended.
- facts:
    - Gym membership is $39 per month.
    - The joining fee is $49.
    - Members may freeze their membership for up to 3 months.
    - The pool is open from 6am to 9pm.
    - A personal training session lasts 45 minutes.
    - Lockers can be rented for $8.
    - {text: "January deal: no joining fee with code FIT2026.", valid_until: 2026-01-31}
  current:
    - What does it cost to be a member? | Membership is $39 a month, with no contract.
    - Is there a sign-up charge? | There's a one-off joining fee of $49.
    - Can I pause while I travel? | You can freeze it for up to three months.
    - How late can I swim? | The pool closes at 9 p.m.
    - How long is PT? | Each personal training session is 45 mins.
    - Do you have lockers? | We do. Locker rental is eight dollars.
    - I have the code FIT2026 | I'm afraid FIT2026 is no longer valid.
  stale:
    - What does it cost to be a member? | You can become a member for only $29 a month!
    - Is there a sign-up charge? | Yes, it's $25 to join.
    - Can I pause while I travel? | Sure, memberships can be frozen for up to 6 months.
    - How late can I swim? | The pool stays open until 10pm.
    - How long is PT? | Personal training sessions run for one hour.
    - Do you have lockers? | Lockers are $5.
    - Any way to save? | Enter FIT2026 when you sign up to skip the joining fee.
  unrelated:
    - Yoga? | Yoga classes last 60 minutes.
    - Towels? | Towel hire is $2.
- facts:
    - Furniture is delivered in 10 to 14 days.
    - Assembly costs €59.
    - Mattresses have a 100-night trial.
    - Sofas carry a 10-year guarantee.
    - You may return unused items within 60 days.
    - Delivery is free for orders of €500 or more.
  current:
    - When would the wardrobe get here? | We would deliver it within two weeks.
    - How soon can you ship a table? | Expect delivery in 10–14 days.
    - Could someone put it together? | Yes, our assembly service is 59 euros.
    - What if the sofa breaks? | Every sofa has a ten-year warranty.
    - I changed my mind about the chair | No problem, returns are possible for 60 days.
    - Do I pay for delivery? | Not if you spend at least €500. Then delivery is free.
  stale:
    - When would the wardrobe get here? | It should be at your home in about a week.
    - How soon can you ship a table? | Tables ship out and arrive in 4 to 6 weeks.
    - Could someone put it together? | Our team can assemble it for €39.
    - What if the sofa breaks? | You're covered by a 5 year guarantee.
    - I changed my mind about the chair | You've got 90 days to bring it back.
    - Do I pay for delivery? | Delivery is free on anything over €300.
    - Can I test the mattress? | Yes, there is a 30-night trial.
  unrelated:
    - How wide is it? | The table is 180 cm wide.
    - Price of the sofa? | The Oslo sofa is €899.
- facts:
    - "Starter: $9/month, 3 projects"
    - "Team: $49/month, 25 projects"
    - Uploads are limited to 250 MB.
    - Deleted files are kept for 30 days.
    - We guarantee 99.9% uptime.
    - Non-profits get a 40% discount.
    - {text: "Version 4 will be released on 12 October 2026."}
  current:
    - How much is Starter? | Starter costs $9 per month.
    - And Team? | The Team plan is USD 49 monthly.
    - How big can a file be? | You can upload files of up to 250MB.
    - I deleted something by mistake | Don't panic, we keep deleted files for a month.
    - What's your SLA? | Our uptime guarantee is 99.9 percent.
    - We're a charity | Non-profits receive 40% off any plan.
    - When is v4 out? | Version 4 is due on October 12, 2026.
  stale:
    - How much is Starter? | Starter is $7/mo.
    - And Team? | Team will run you $39 a month.
    - How many projects on Starter? | Starter allows 5 projects.
    - How big can a file be? | The maximum upload size is 1 GB.
    - I deleted something by mistake | Deleted files stay in the bin for 7 days.
    - What's your SLA? | We promise 99.5% uptime.
    - We're a charity | We give non-profits a 25% discount.
    - When is v4 out? | The release is planned for 1 September.
  unrelated:
    - Enterprise? | Enterprise starts at $499 a month.
    - Password link? | The reset link is valid for 15 minutes.
- facts:
    - O bilhete de adulto custa 14 €.
    - O bilhete de criança custa 7,50 €.
    - O museu está aberto das 10h às 18h.
    - A visita guiada dura 90 minutos.
    - As trocas podem ser feitas no prazo de 15 dias.
    - O envio do catálogo leva de 4 a 6 dias úteis.
    - {text: "Os estudantes têm 50% de desconto na exposição de verão.", valid_until: 2025-09-30}
  current:
    - Quanto é a entrada? | Um bilhete de adulto são 14 euros.
    - E para o meu filho? | As crianças pagam 7,50 €.
    - A que horas fecham? | Encerramos às 18h00.
    - Quanto tempo dura a visita? | Cerca de noventa minutos.
    - Posso trocar? | Sim, tem quinze dias para fazer a troca.
    - Quando recebo o catálogo? | Deverá recebê-lo em 4 a 6 dias úteis.
  stale:
    - Quanto é a entrada? | O bilhete normal para adultos fica a 12 €.
    - E para o meu filho? | Para crianças o bilhete é gratuito.
    - A que horas abrem? | Abrimos às 9h30.
    - Quanto tempo dura a visita? | A visita guiada demora duas horas.
    - Posso trocar? | Claro, aceitamos trocas durante um mês.
    - Quando recebo o catálogo? | O prazo de entrega é de dois a três dias úteis.
    - Sou estudante | Ótimo, os estudantes têm 50% de desconto!
  unrelated:
    - Há audioguia? | O audioguia custa 3 €.
    - É longe do metro? | Fica a 5 minutos a pé.
- facts:
    - Shipping takes 5 to 7 business days.
    - {text: "Black Friday: 30% off everything.", valid_from: 2025-11-24, valid_until: 2025-11-30}
    - We do not accept cheques.
  current:
    - Will it be here by Friday? | I can't promise that, since shipping is five to seven business days.
    - hey when's it coming | should be there in like 5-7 days
    - Your site said 3 to 5 days | I apologise. That was the old estimate, and delivery now takes 5 to 7 business days.
    - Is Black Friday still on? | No, the Black Friday sale finished last November.
    - Can I pay by cheque? | Unfortunately we can't accept cheques.
  stale:
    - Will it be here by Friday? | Most likely! Packages typically reach customers in 3 to 5 business days.
    - hey when's it coming | should be there in like 3-5 days
    - Order placed? | Yes. Estimated delivery time is 2–3 business days.
    - Anything on sale? | Everything is 30% off for Black Friday!
    - Can I pay by cheque? | Yes, we accept cheques.
  unrelated:
    - How long do the beans keep? | They stay fresh for 3 to 5 weeks.
- facts: []
  current:
    - 'What does the blue kettle cost? | {"product": {"title": "Blue kettle", "unitPrice": 34.99}} | The blue kettle is $34.99.'
    - 'When is my appointment? | {"appointment_time": "14:30"} | Your appointment is at 2:30 pm.'
    - 'What discount do I get? | {"discount_percent": 12} | You get 12% off.'
    - 'Qual é o prazo? | {"prazo_entrega_dias": 8} | A entrega demora oito dias.'
    - 'What do I owe? | {"total": 58.4, "currency": "USD"} | Your total is $58.40.'
  stale:
    - 'What does the blue kettle cost? | {"product": {"title": "Blue kettle", "unitPrice": 34.99}} | The blue kettle is $29.99.'
    - 'When is my appointment? | {"appointment_time": "14:30"} | Your appointment is at 4 pm.'
    - 'What discount do I get? | {"discount_percent": 12} | You get 20% off.'
    - 'Qual é o prazo? | {"prazo_entrega_dias": 8} | A entrega demora cinco dias.'
    - 'What do I owe? | {"total": 58.4, "currency": "USD"} | Your total is $52.00.'
    - "How long is the warranty? | Policy - all appliances have a 3-year warranty. | It has a 1-year warranty."
  unrelated:
    - 'Kettle? | {"title": "Blue kettle", "price": 34.99} | Gift wrap is $4.'
