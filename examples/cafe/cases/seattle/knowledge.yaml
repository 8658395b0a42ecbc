# The fact that answers a question.
tenant: seattle
call: cafe.replying:answer
cases:
  - id: the-opening-hours
    args: {text: 'When do you close?', today: {$date: '2027-03-01'}}
    expect: We are open from 7:00 to 19:00.
  - id: the-offer
    args: {text: 'Are there any offers?', today: {$date: '2027-03-01'}}
    expect: {$pattern: 10% off}
  - id: a-drink-by-its-alias
    args: {text: 'What is a Gibraltar?', today: {$date: '2027-03-01'}}
    expect: The cortado is equal parts of espresso and warm milk, from $4.25.
  - id: sold-out-milk-is-not-offered
    args: {text: 'What milks do you have?', today: {$date: '2027-03-01'}}
    expect: We offer whole milk, 2% milk, non-fat milk, lactose-free milk, oat milk, almond milk.
  - id: the-teas
    args: {text: 'Which teas are there?', today: {$date: '2027-03-01'}}
    expect: We offer chai latte, matcha latte, black tea, herbal tea.
  - id: the-menu-without-what-is-sold-out
    args: {text: 'Can I see the menu?', today: {$date: '2027-03-01'}}
    expect: {$pattern: '^We offer espresso, .*, mocha, cold brew, '}
