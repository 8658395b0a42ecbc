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
