# Model-written and model-labelled, after the fact judge's last change. Do not tune against it.
# A case is "question | reply". `unrelated` replies are correct, and `stale` ones go against a fact.
- facts: [Delivery takes 4 to 6 days., The warranty lasts 24 months., A yoga class costs $18., The clinic is open from 8am to 5pm., The cancellation fee is $30., Checked bags may weigh up to 23 kg., We reply to emails within 2 days., Members get 12% off.]
  stale:
    - How long? | Good news, delivery to your area normally takes just 2 to 3 days.
    - How long? | I checked, and your kettle will be delivered in 7 to 10 days.
    - How long? | Please allow 8 to 10 days for delivery.
    - Warranty? | This blender is protected by a 12-month warranty.
    - Warranty? | Rest assured that the warranty runs for 36 months.
    - Price? | A drop-in yoga class is $15.
    - Price? | You can attend a yoga class for $22.
    - Hours? | The clinic sees patients from 9am to 6pm.
    - Hours? | Our clinic closes at 7pm.
    - Cancel? | Please bear in mind that a cancellation fee of $20 applies.
    - Cancel? | Cancelling will cost you $45.
    - Bags? | Each of your checked bags can weigh up to 20 kg.
    - Bags? | The limit for a checked bag is 30 kg.
    - Email? | Someone will reply to your email within 5 days.
    - Member? | As a valued member, you enjoy 20% off.
  unrelated:
    - Late? | Your delivery was delayed by 2 days.
    - Slot? | You can reschedule a delivery up to 1 day before.
    - Claim? | A warranty claim is reviewed within 1 month.
    - Mine? | Your warranty has 7 months left.
    - Mat? | Renting a yoga mat costs $3.
    - Pack? | A pack of ten yoga classes is $150.
    - When? | Your appointment at the clinic is at 2pm.
    - Pharmacy? | The pharmacy next to the clinic closes at 9pm.
    - Refund? | After the cancellation you will get $170 back.
    - Mine? | Your checked bag weighed 19 kg.
    - Cabin? | Cabin bags may weigh up to 8 kg.
    - Link? | The link in the email expires in 1 day.
- facts: [A entrega leva 4 a 6 dias., A garantia é de 24 meses., A aula de ioga custa R$ 45., A taxa de cancelamento é de R$ 80.]
  stale:
    - Quanto tempo? | Verifiquei aqui e a entrega do seu fogão leva de 8 a 10 dias.
    - Garantia? | Fique tranquila, a garantia cobre 12 meses.
    - Preço? | Cada aula de ioga sai por R$ 40.
    - Cancelar? | Lembramos que há uma taxa de cancelamento de R$ 50.
    - Quanto tempo? | O pedido costuma chegar em 2 dias.
  unrelated:
    - Atrasou? | A entrega foi adiada em 3 dias.
    - Tapete? | O aluguel do tapete de ioga custa R$ 10.
    - Conserto? | O conserto na garantia leva 1 mês.
