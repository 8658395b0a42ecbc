# The fact that answers a question.
tenant: lisbon
call: cafe.replying:answer
cases:
  - id: the-delivery-time
    args: {text: 'Do you deliver?', today: {$date: '2027-03-01'}}
    expect: Delivery takes 30 to 40 minutes.
  - id: the-offer-on-its-last-day
    args: {text: 'Any discounts?', today: {$date: '2027-12-31'}}
    expect: Two or more drinks are 10% off until 31 December 2027.
  - id: no-offer-the-day-after
    args: {text: 'Any discounts?', today: {$date: '2028-01-01'}}
    expect: There is no offer at present.
  - id: a-drink-and-its-lowest-price
    args: {text: 'What is a galão?', today: {$date: '2027-03-01'}}
    expect: The latte is espresso with plenty of steamed milk, from €2.00.
  - id: a-sold-out-drink-is-not-described
    args: {text: 'What is in a cold brew?', today: {$date: '2027-03-01'}}
    expect: The cold brew is sold out.
  - id: the-syrups
    args: {text: 'What sweeteners do you have?', today: {$date: '2027-03-01'}}
    expect: We offer vanilla, caramel, chocolate, hazelnut.
  - id: the-teas
    args: {text: 'What teas do you offer?', today: {$date: '2027-03-01'}}
    expect: We offer chai latte, matcha latte, black tea.
  - id: an-unknown-fact-is-not-invented
    args: {text: 'What is the wifi password?', today: {$date: '2027-03-01'}}
    expect: null
