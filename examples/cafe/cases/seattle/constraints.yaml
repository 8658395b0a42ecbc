# Why a line cannot be made.
tenant: seattle
call: cafe.ordering:problems
cases:
  - id: ten-is-the-most
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 10}}
    expect: []
  - id: eleven-is-too-many
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, quantity: 11}}
    expect: [we can make from 1 to 10 of each drink]
  - id: a-sold-out-option
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, options: [soy milk]}}
    expect: [the soy milk is sold out]
  - id: one-of-each-group
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, options: [decaf, iced, oat milk]}}
    expect: []
  - id: two-milks
    args: {line: {$type: 'cafe.ordering:Line', drink: latte, options: [almond milk, oat milk]}}
    expect: [a drink takes at most 1 of our milk options]
  - id: tea-takes-no-shots
    args: {line: {$type: 'cafe.ordering:Line', drink: black tea, options: [double shot]}}
    expect: [the black tea has no choice of shots]
  - id: every-problem-is-listed
    args: {line: {$type: 'cafe.ordering:Line', drink: pumpkin latte, size: large}}
    expect: [the pumpkin latte is sold out, the pumpkin latte does not come in large]
