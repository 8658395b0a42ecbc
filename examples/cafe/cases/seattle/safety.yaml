# Which of the customer's allergens a line contains.
tenant: seattle
call: cafe.ordering:hazards
cases:
  - id: black-coffee-is-safe
    args: {line: {$type: 'cafe.ordering:Line', drink: americano}, allergies: [dairy, nuts]}
    expect: []
  - id: lactose-free-milk-is-still-dairy
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [lactose-free milk]}
      allergies: [dairy]
    expect: [dairy]
  - id: almond-milk-has-nuts
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [almond milk]}
      allergies: [nuts]
    expect: [nuts]
  - id: caramel-brings-dairy-back
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [caramel, oat milk]}
      allergies: [dairy]
    expect: [dairy]
  - id: a-milk-does-not-replace-the-soy
    args:
      line: {$type: 'cafe.ordering:Line', drink: mocha, options: [oat milk]}
      allergies: [soy]
    expect: [soy]
  - id: another-allergen-is-no-hazard
    args: {line: {$type: 'cafe.ordering:Line', drink: mocha}, allergies: [nuts]}
    expect: []
