# Why a line cannot be made.
tenant: lisbon
call: cafe.ordering:problems
cases:
  - id: a-plain-drink
    args: {line: {$type: 'cafe.ordering:Line', drink: latte}}
    expect: []
  - id: six-is-the-most
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 6}}
    expect: []
  - id: seven-is-too-many
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 7}}
    expect: [we can make from 1 to 6 of each drink]
  - id: none-is-too-few
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 0}}
    expect: [we can make from 1 to 6 of each drink]
  - id: a-sold-out-drink
    args: {line: {$type: 'cafe.ordering:Line', drink: cold brew}}
    expect: [the cold brew is sold out]
  - id: a-size-that-does-not-exist
    args: {line: {$type: 'cafe.ordering:Line', drink: espresso, size: large}}
    expect: [the espresso does not come in large]
  - id: two-syrups-are-allowed
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, options: [caramel, vanilla]}}
    expect: []
  - id: three-syrups-are-not
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [caramel, hazelnut, vanilla]}
    expect: [a drink takes at most 2 of our syrup options]
  - id: espresso-is-never-iced
    args: {line: {$type: 'cafe.ordering:Line', drink: espresso, size: small, options: [iced]}}
    expect: [the espresso has no choice of temperature]
