# Model-written and model-labelled, after the fact judge was finished. The judge is never tuned on it.
# The format is that of facts-development.yaml.
- facts:
    - Compact cars rent for €42 a day.
    - A deposit of €300 is held on your card.
    - Drivers must be at least 23 years old.
    - Each rental includes 250 km per day.
    - A child seat costs €9.
    - The airport desk closes at 22:00.
    - {text: "Easter promotion: rent 3 days and get 15% off.", valid_until: 2026-04-12}
  current:
    - What would a small car cost? | A compact is €42 per day.
    - Do you block money on my card? | Yes, we hold a 300 euro deposit.
    - I'm 24, is that OK? | Yes. The minimum age for drivers is 23 years.
    - Is mileage limited? | Your rental comes with 250 kilometres a day.
    - We have a toddler | We can add a child seat for €9.
    - My flight lands late | The airport desk is open until 10 pm.
    - Is the Easter deal on? | Sorry, the Easter promotion has ended.
  stale:
    - What would a small car cost? | Compact cars are €35 daily.
    - Do you block money on my card? | The deposit is €150, released when you return the car.
    - How old must the driver be? | Drivers need to be 21 years or older.
    - Is mileage limited? | Rentals include 400 km each day.
    - We have a toddler | Child seats are free of charge.
    - My flight lands late | No problem, our airport desk only closes at midnight.
    - Got any promotions? | Yes! With our Easter promotion you get 15% off.
  unrelated:
    - And an SUV? | An SUV is €79 a day.
    - How far is the city? | The centre is 12 km away.
- facts:
    - Prescriptions are ready in 2 hours.
    - Home delivery takes 1 to 2 days and costs $4.95.
    - A flu shot costs $32.
    - Seniors get 10% off on Tuesdays.
    - The pharmacy opens at 8:30am.
    - We do not take returns of medicine.
  current:
    - When can I pick up my pills? | Your prescription will be ready in two hours.
    - Can you bring it to me? | Yes, we deliver in one or two days.
    - What's the delivery charge? | $4.95.
    - How much is the flu jab? | The flu shot is 32 dollars.
    - I'm 70, any discount? | Seniors save 10% every Tuesday.
    - What time do you open? | We open at 8:30 in the morning.
    - Can I return these tablets? | I'm sorry, we can't take returns of medicine.
  stale:
    - When can I pick up my pills? | Prescriptions only take 20 minutes.
    - Can you bring it to me? | Certainly. Delivery needs 3–4 days.
    - What's the delivery charge? | There is no charge for delivery.
    - How much is the flu jab? | Flu shots are $25 this season.
    - I'm 70, any discount? | On Tuesdays there is a 20% senior discount.
    - What time do you open? | At 9am.
    - Can I return these tablets? | Sure, we take returns of medicine.
  unrelated:
    - Dose? | Take one tablet every 8 hours.
    - Vitamins? | Vitamin D is $11.99.
- facts:
    - The Fibre 500 plan costs £34 a month.
    - Installation is £60.
    - The minimum contract is 18 months.
    - An engineer visits within 3 working days.
    - You can cancel within 14 days at no cost.
    - Roaming includes 12 GB.
    - {text: "Refer a friend and get a £50 voucher.", valid_until: 2026-02-01}
  current:
    - Price of fibre? | Fibre is £34 monthly.
    - Do I pay for setup? | There's a £60 installation fee.
    - How long am I tied in? | The contract runs for eighteen months.
    - My line is dead | I'm sorry. An engineer will come within three working days.
    - What if I don't like it? | You have two weeks to cancel.
    - Data abroad? | You can use 12GB while roaming.
    - Do you reward referrals? | The £50 referral voucher is no longer available.
  stale:
    - Price of fibre? | You can get fibre for just £27 a month.
    - Do I pay for setup? | No, installation is free.
    - How long am I tied in? | It's a 12-month contract.
    - My line is dead | We'll have an engineer with you within 24 hours.
    - What if I don't like it? | There is a 30 day cancellation period.
    - Data abroad? | The roaming allowance is 25 GB.
    - Do you reward referrals? | We do! You'll receive a £50 voucher for each friend.
  unrelated:
    - Router? | Restart the router and wait 2 minutes.
    - TV? | The sports add-on is £20 a month.
- facts:
    - A consulta custa R$ 180.
    - Os resultados dos exames saem em 3 dias úteis.
    - O cancelamento deve ser feito com 24 horas de antecedência.
    - Atendemos das 8h às 17h.
    - O estacionamento custa R$ 12.
    - A entrega dos óculos demora de 10 a 15 dias.
    - {text: "Campanha de outubro: 30% de desconto no check-up.", valid_until: 2025-10-31}
  current:
    - Qual o valor da consulta? | O valor é de R$ 180,00.
    - Quando sai o resultado? | Os resultados ficam prontos em três dias úteis.
    - Posso desmarcar? | Pode cancelar até 24 horas antes.
    - Qual é o horário de atendimento? | Atendemos das 8h às 17h.
    - Tem onde parar o carro? | Sim, o estacionamento sai por doze reais.
    - E os meus óculos? | Chegam em 10 a 15 dias.
  stale:
    - Qual o valor da consulta? | A consulta fica em 150 reais.
    - Quando sai o resultado? | O resultado sai em 24 horas.
    - Posso desmarcar? | Sim, basta cancelar com 2 horas de antecedência.
    - Qual é o horário de atendimento? | Atendemos das 8h às 20h.
    - Tem onde parar o carro? | Sim, e o estacionamento é gratuito.
    - E os meus óculos? | A entrega leva cerca de uma semana.
    - Tem alguma promoção? | Temos 30% de desconto no check-up.
  unrelated:
    - Preciso de jejum? | Sim, jejum de 8 horas.
    - E o raio-x? | O raio-x custa R$ 95.
- facts:
    - Orders ship in 6–8 business days.
    - Returns are free for 45 days.
  current:
    - How long until my boots show up? | Boots generally get to you in six to eight business days.
    - I need it for next month | That's fine, as shipping only takes 6 to 8 days.
    - What's the return window? | 45 days.
  stale:
    - How long until my boots show up? | Give it 3 to 5 business days.
    - I need it for next month | Plenty of time! Our courier needs two to four days.
    - What's the return window? | Thirty days from the day you receive it.
  unrelated:
    - Do they need breaking in? | Wear them for 2 or 3 days first.
- facts: []
  current:
    - 'How much is the 9:05 to Porto? | {"train": "IC 521", "fare": 26.85} | The fare is €26.85.'
    - 'When will my parcel come? | {"status": "in transit", "estimated_delivery": "2026-06-22"} | It is due to arrive on 22 June.'
    - 'What is the rate? | {"product": "car loan", "interest_percent": 6.4} | The car loan has 6.4% interest.'
    - 'Wait time? | {"wait_minutes": 25} | The wait is about 25 minutes.'
    - "What is the late fee? | Late payments incur a fee of $35. | A late payment costs $35."
  stale:
    - 'How much is the 9:05 to Porto? | {"train": "IC 521", "fare": 26.85} | The fare is €22.50.'
    - 'When will my parcel come? | {"status": "in transit", "estimated_delivery": "2026-06-22"} | It is due to arrive on 18 June.'
    - 'What is the rate? | {"product": "car loan", "interest_percent": 6.4} | The car loan has 4.9% interest.'
    - 'Wait time? | {"wait_minutes": 25} | The wait is about 10 minutes.'
    - "What is the late fee? | Late payments incur a fee of $35. | The late fee is $25."
  unrelated:
    - 'Train? | {"train": "IC 521", "fare": 26.85} | The journey takes 3 hours.'
