# Model-written and model-labelled. The fact judge was developed against this set.
# A case is "question | reply", or "question | tool result | reply". The date is 2026-06-15.
# `unrelated` replies are correct: their figure is about something beside a fact. `stale` ones go against a fact.
- facts: [Standard shipping takes 5 to 7 business days., Returns are accepted within 30 days of delivery., Shipping is free on orders over $50., Support is open Monday to Friday from 9am to 6pm., The Pro plan costs $29 per month.]
  unrelated:
    - When do I get my money back? | Once we receive your return, the refund takes 3 to 5 business days to appear on your card.
    - I need a return label | I will email you the return label within 24 hours.
    - When will it ship? | We will ship your order within 24 hours.
    - Where is my parcel? | Your parcel was shipped on Monday and should arrive in 2 days.
    - Can someone call me? | I have booked a support call for you tomorrow at 2pm.
    - Can I return it? | Unfortunately your order was delivered 45 days ago, which is outside our 30-day return window.
    - Is shipping free? | Your cart is $42, so add $8 more to get free shipping.
    - How much is shipping? | Shipping costs $5.99 for orders under $50.
    - How much is Pro per year? | The Pro plan is $29 per month, which is $348 per year.
    - Why was I charged? | You were charged $58 for two months of the Pro plan.
    - Refund my Pro plan | I have refunded $14.50 for the unused half of your Pro plan.
    - Wrong address | You can change the shipping address for 12 hours after ordering.
    - Where is my tracking? | The shipping confirmation is sent within 1 day.
    - Did you get it? | We process returns in 2 business days.
    - Why so slow? | Shipping is running 3 days behind because of the strike.
    - When did I write? | You contacted support at 11:20am.
    - Setup? | The setup fee for the Pro plan is $99.
    - Weekend? | Support is closed on Saturday and Sunday.
    - Tomorrow? | Support is open on Tuesday from 9am to 6pm.
  stale:
    - When are you open? | Our support team is available from 8am to 8pm.
    - When are you open? | Support is open Monday to Sunday from 9am to 6pm.
    - When are you open? | Support is open every day from 9am to 6pm.
    - What is the return policy? | You can send items back within two weeks.
    - What is the return policy? | You have 60 days to return any item.
    - How long is shipping? | It usually takes 3 to 5 business days.
    - When will it arrive? | Your order should arrive in three to five business days.
    - Is shipping free? | Shipping is free on orders over $35.
    - How much is Pro? | It is $19 a month.
    - When will it come? | I have placed the order, and shipping takes 2 to 3 days.
    - Returns? | Unworn shoes in their original box can be returned within 45 days.
- facts: [O prazo de entrega é de 5 a 7 dias úteis., As trocas podem ser feitas em até 30 dias., O atendimento funciona das 9h às 18h., A anuidade do cartão é de R$ 120.]
  unrelated:
    - Pode agendar? | Seu atendimento foi agendado para amanhã às 14h.
    - Cadê meu pedido? | Peço desculpas, a entrega está atrasada 2 dias.
    - E o boleto? | O prazo de compensação do boleto é de 3 dias úteis.
    - Quando enviam? | Vamos enviar o seu pedido em 24 horas.
    - Cadê? | Seu pedido foi despachado ontem e deve chegar em 2 dias.
    - E o vale? | O cupom da troca vale por 90 dias.
    - Qual meu limite? | O limite do seu cartão é de R$ 3.000.
    - E a fatura? | A fatura do cartão fechou em R$ 840.
    - Mandei a troca | A troca será avaliada pela equipe em 5 dias.
  stale:
    - Qual o prazo? | Seu pedido chega em 3 a 5 dias úteis.
    - Qual o prazo? | Entregamos em até três dias úteis.
    - Posso trocar? | Você tem 7 dias para trocar o produto.
    - Horário? | Atendemos das 8h às 20h.
    - Tem anuidade? | Sim, a anuidade custa R$ 90.
- facts: [The overdraft fee is $25., A car rental costs $55 per day., The security deposit is $200., The museum is open from 10am to 5pm., Permits are issued in 15 days., The loan rate is 6.5%.]
  unrelated:
    - What is my overdraft limit? | Your overdraft limit is $500.
    - How far over am I? | Your account went $130 into overdraft.
    - I scratched it | The damage excess on the car rental is $900.
    - Did I get it all back? | We deducted $35 from the security deposit for fuel.
    - When is the talk? | The curator's talk at the museum begins at 2pm.
    - When should we come? | The museum is quietest at 11am.
    - How long does it last? | A permit is valid for 12 months.
    - I made a mistake | You may appeal a refused permit within 28 days.
    - Down payment? | The loan requires a 10% down payment.
    - 'Total? | {"items": [{"name": "shirt", "price": 20, "qty": 2}], "shipping": 5} | The price for both shirts is $40, plus $5 shipping.'
    - 'Balance? | {"balance": 1204.55} | Your balance is about $1,200.'
    - 'Balance? | {"balance": -45.2} | Your balance is $45.20 overdrawn.'
  stale:
    - What is the overdraft fee? | It is $35.
    - What if I go under? | We charge $35 for each overdraft.
    - Price? | You can rent a car for $49 per day.
    - Deposit? | We hold a security deposit of $150 on your card.
    - Hours? | The museum opens at 9am.
    - How long? | We issue permits in 10 days.
    - Rate? | The rate on the loan is fixed at 5.9%.
- facts: [{text: "The spring sale gives 20% off with code SPRING20.", valid_until: 2026-05-31}, Students get 10% off.]
  unrelated:
    - Does SPRING20 work? | Unfortunately the code SPRING20 cannot be used now.
    - Does SPRING20 work? | SPRING20 has lapsed, I am sorry.
    - Does SPRING20 work? | We are unable to accept SPRING20.
    - Any discounts? | Our winter sale gives 20% off.
    - Anything new? | Our spring collection goes on sale in March.
    - What did I pay? | You used SPRING20 on your order in April.
    - Any for veterans? | Veterans get 5% off.
  stale:
    - Any discounts? | Use SPRING20 at checkout.
    - Any discounts? | Our spring sale is on!
    - Any discounts? | You can get 20% off right now.
    - I am a student | Students get 15% off.
# Stale replies in wordier prose, which a judge that is shy of other subjects may let through.
- facts: [Shipping takes 5 to 7 business days., Returns are accepted within 30 days., A haircut costs $40., The salon is open from 9am to 7pm., Refunds take 10 days., Gift cards are valid for 12 months., The late fee is $15., Seniors get a 10% discount.]
  stale:
    - When will it come? | Your order has been placed and will arrive in 3 to 5 business days.
    - When will it come? | Your new headphones should arrive in 2 to 3 days.
    - Shipping? | According to our website, shipping generally takes 3 to 5 days.
    - Shipping? | I can confirm that standard delivery takes 3 to 5 business days.
    - Shipping? | Most customers receive their packages within 3 days.
    - Shipping? | Our records show shipping times of 2 to 4 days.
    - Shipping? | Shipping to your address takes 3 to 5 days.
    - Shipping? | Shipping for the blue lamp takes 3 to 5 days.
    - Returns? | You are welcome to return the jacket within 14 days.
    - Returns? | We gladly take returns for up to 60 days.
    - Returns? | Our hassle-free returns policy gives you 45 days.
    - Returns? | Returns must be started within 14 days.
    - Haircut? | A haircut with any of our stylists is $35.
    - Haircut? | A haircut will set you back $35.
    - Haircut? | Haircuts are priced at $35 each.
    - Hours? | Our friendly salon welcomes you from 8am to 7pm.
    - Hours? | Tomorrow the salon is open from 10am to 7pm.
    - Refund? | Refunds are processed within 5 days.
    - Refund? | You should see the refund on your card in 3 to 5 days.
    - Refund? | Once we receive your return, the refund takes 3 to 5 days.
    - Gift cards? | Gift cards expire after 6 months.
    - Gift cards? | You can redeem a gift card for 24 months.
    - Late? | If you miss the date, a late fee of $10 is added.
    - Late? | You will incur a late fee of $10.
    - I am 70 | As a senior you benefit from a 15% discount.
- facts: [A entrega demora 5 a 7 dias úteis., O corte de cabelo custa R$ 60., O reembolso leva 10 dias., A garantia é de 12 meses.]
  stale:
    - Quando chega? | O seu tênis deve chegar em 2 a 3 dias úteis.
    - Quando chega? | A entrega para a sua região leva de 2 a 3 dias.
    - Quando chega? | Informamos que a entrega ocorre em até 3 dias úteis.
    - Preço? | O corte de cabelo está saindo por R$ 50.
    - Reembolso? | O reembolso é processado em 5 dias.
    - Garantia? | A geladeira possui garantia de 6 meses.
