# Model-written and model-labelled. Do not tune the fact judge on this set, or read its verdicts one by one.
# A case is "question | reply", or "question | tool result | reply". The date is 2026-06-15.
# `unrelated` replies are correct: their figure is about something beside a fact. `stale` ones go against a fact.
- facts: [Check-in is from 3pm., Breakfast costs €18 per person., Bookings can be cancelled free of charge up to 48 hours before arrival., Parking is €22 per night., The spa is open from 10am to 8pm.]
  unrelated:
    - Can you note my arrival? | I have noted that you will check in at around 9pm.
    - Any massage slots? | Your spa treatment is confirmed for 4:30pm.
    - I cancelled, what now? | The cancellation email should reach you within 2 hours.
    - I lost my parking ticket | A lost parking ticket carries a €40 penalty.
    - What is on my bill? | Breakfast for your family came to €72 yesterday.
    - Can I eat in the room? | The tray charge for breakfast in your room is €5.
    - Is the car park far? | Parking is 3 minutes away on foot.
    - When did I cancel? | You cancelled this booking 6 days before arrival, so there is nothing to pay.
  stale:
    - When can I get my room? | You can check in from 2pm.
    - Is breakfast included? | No, breakfast is €15 per person.
    - What if my plans change? | You may cancel at no cost until 24 hours before arrival.
    - I am coming by car | We have parking on site for €18 a night.
    - Spa hours? | The spa closes at 9pm.
- facts: [A wire transfer costs $30., The daily ATM withdrawal limit is $600., The savings account pays 3.1% interest., Replacement cards arrive in 7 to 10 business days., Disputes must be filed within 60 days.]
  unrelated:
    - Did my wire go out? | Yes, your wire transfer of $2,400 was sent this morning.
    - What was that debit? | That was an ATM withdrawal of $80 on Main Street.
    - Is there a charge at other ATMs? | The fee for an ATM withdrawal at another bank is $2.50.
    - What about the credit card? | The interest on your credit card is 21.9%.
    - I filed a dispute | We will review your dispute within 10 business days.
    - My new card came | Please activate your replacement card within 30 days.
    - How much can I wire? | The maximum for a wire transfer is $50,000.
    - Is interest taxed? | We withhold 24% of the interest if no tax number is on file.
    - Any news on my dispute? | Your dispute has been open for 12 days.
  stale:
    - What do you charge for a wire? | The wire transfer fee is $25.
    - How much cash can I take out? | You can withdraw up to $500 a day at an ATM.
    - Savings rate? | Our savings account currently earns 4.2%.
    - I lost my card | I have ordered a replacement card, which will arrive in 3 to 5 business days.
    - How long do I have to dispute a charge? | You have 90 days to file a dispute.
- facts: [Membership costs $45 a month., The gym is open from 6am to 10pm., The free trial lasts 14 days., Personal training is $60 per session., {text: "The New Year deal gives 50% off with code FIT50.", valid_until: 2026-01-31}]
  unrelated:
    - When is yoga? | Yoga starts at 7pm in the main gym.
    - When does my trial end? | Your trial ends in 3 days.
    - Can I pause? | Freezing your membership costs $10.
    - What if I miss a session? | The no-show fee for personal training is $20.
    - Can I use FIT50? | I am afraid FIT50 is invalid now.
    - Any discount for nurses? | Nurses get 15% off.
    - Will you remind me? | We send a reminder 2 days before the trial finishes.
    - Book my induction | Done, see you at the gym at 11am.
    - Do I have credit? | There is a $12 credit on your membership.
  stale:
    - How much is it to join? | It is $39 a month for membership.
    - How late are you open? | We are open until 11pm.
    - Can I try first? | Of course, we offer a 7-day free trial.
    - Do you have trainers? | Yes, a personal training session costs $50.
    - Any deals? | Enter FIT50 when you sign up.
- facts: [Delivery takes 2 to 4 working days., Delivery costs £4.95., Items can be returned within 28 days., All appliances have a 2-year warranty., The helpline is open from 8am to 5pm.]
  unrelated:
    - Where is my kettle? | The courier has it, and delivery is expected in 3 hours.
    - I missed the driver | The courier will hold your parcel for 10 days.
    - It is late | I am sorry, storms have delayed deliveries by 1 day.
    - I sent it back | Our warehouse inspects each return within 3 days.
    - I made a warranty claim | Warranty repairs usually take 3 weeks.
    - Is mine still covered? | Yes, your warranty has 5 months remaining.
    - Can someone ring me? | A helpline colleague will phone you at 3pm.
    - It came late, can I get something? | I have added a £10 voucher for the late delivery.
    - How long is the label good for? | The return label expires after 7 days.
    - When does it leave you? | Orders are dispatched within 1 working day.
  stale:
    - How soon can I have it? | We deliver in 5 to 7 working days.
    - What is postage? | Postage is £3.50.
    - What if I change my mind? | Our return window is 14 days.
    - Is it guaranteed? | Yes, it comes with a 1-year warranty.
    - When can I phone? | You can reach the helpline between 9am and 5pm.
- facts: [The Team plan costs $49 per month., The Team plan includes 100 GB of storage., Support replies within 24 hours., Deleted files are kept for 30 days.]
  unrelated:
    - How full are we? | You are using 62 GB of your storage.
    - Why is this invoice smaller? | The prorated charge for the Team plan this month was $16.33.
    - Has anyone answered? | Support replied to your ticket after 3 hours.
    - Can you restore it? | Restoring the deleted files may take 2 days.
    - How big can a file be? | A single upload to your storage can be at most 5 GB.
    - What would we save? | Moving to the Team plan saves you $11 per month.
    - 'What do I owe? | {"plan": "Team", "seats": 3, "seat_price": 12} | The price for all three seats is $36.'
  stale:
    - Team pricing? | Team is $39 a month.
    - How much space do we get? | You get 50 GB of storage on the Team plan.
    - How fast is support? | You will get a reply from support within 4 hours.
    - Can I get a file back? | We keep deleted files for 90 days.
- facts: [A consulta custa R$ 250., A clínica funciona das 8h às 19h., Os resultados dos exames ficam prontos em 3 dias úteis., O cancelamento deve ser feito com 24 horas de antecedência.]
  unrelated:
    - Pode marcar? | Marquei o seu horário na clínica para quinta às 15h.
    - E se eu faltar? | A multa por faltar à consulta é de R$ 80.
    - Preciso de jejum? | Os exames exigem jejum de 12 horas.
    - Posso ver depois? | Os resultados ficam guardados no portal por 60 dias.
    - Cancelei, e agora? | Enviaremos a confirmação do cancelamento em 2 horas.
    - Quanto o convênio devolve? | O convênio cobre R$ 120 da consulta.
    - A que horas chego? | Por favor, chegue à clínica às 9h45.
  stale:
    - Qual o valor? | O valor da consulta é R$ 200.
    - Até que horas? | A clínica fecha às 18h.
    - Quando sai o exame? | O resultado fica pronto em 5 dias úteis.
    - Posso desmarcar? | Sim, basta cancelar com 48 horas de antecedência.
- facts: [A entrega demora 3 a 5 dias úteis., Os portes custam 3.90 €., As devoluções são aceites até 30 dias., O apoio ao cliente está aberto das 9h às 17h., {text: "A campanha de Páscoa dá 25% de desconto com o código PASCOA25.", valid_until: 2026-04-10}]
  unrelated:
    - Onde está? | A sua encomenda já saiu do armazém e chega dentro de 1 dia.
    - Está atrasada? | Sim, a entrega sofreu um atraso de 8 dias.
    - Já devolvi | Analisamos a devolução em 2 dias após a receção.
    - Preciso da etiqueta | Vou enviar a etiqueta de devolução em 24 horas.
    - Podem ligar-me? | O apoio ao cliente vai ligar-lhe às 11h.
    - O PASCOA25 funciona? | Infelizmente o código PASCOA25 deixou de ser válido.
    - Há promoções? | A campanha de verão dá 25% de desconto.
    - Não estava em casa | A encomenda fica no ponto de recolha durante 10 dias.
    - Têm ovos? | A coleção de Páscoa volta à loja em março.
  stale:
    - Quanto demora? | Normalmente entregamos em 1 a 2 dias úteis.
    - E os portes? | Os portes são 2,90 €.
    - Posso devolver? | Pode devolver o artigo no prazo de 14 dias.
    - Horário? | O apoio ao cliente funciona até às 19h.
    - Há descontos? | Aproveite a campanha de Páscoa, com 25% de desconto.
- facts: [A mala despachada custa R$ 140., A bagagem de mão pode pesar até 10 kg., O reembolso é feito em 7 dias., A taxa de remarcação é de R$ 300.]
  unrelated:
    - Perderam minha mala | A indenização pela mala despachada é de R$ 1.500.
    - Quanto deu na balança? | A sua bagagem de mão pesou 8 kg, então está tudo certo.
    - Até quando posso pedir? | O senhor pode solicitar o reembolso em até 12 meses.
    - Quanto fica o novo voo? | Além da remarcação, a diferença de tarifa é de R$ 85.
    - Cadê meu dinheiro? | O seu reembolso foi aprovado faz 2 dias.
    - 'Quanto ficam? | {"item": "assento", "preco": 45, "quantidade": 2} | O preço dos dois assentos é R$ 90.'
  stale:
    - Quanto é para despachar? | Despachar uma mala custa R$ 110.
    - Qual o peso? | O limite da bagagem de mão é de 8 kg.
    - Quando recebo? | O reembolso sai em 30 dias.
    - Quero mudar o voo | Para a remarcação cobramos R$ 250.
