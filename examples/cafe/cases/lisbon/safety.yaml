# Which of the customer's allergens a line contains.
tenant: lisbon
call: cafe.ordering:hazards
cases:
  - id: no-allergy-no-hazard
    args: {line: {$type: 'cafe.ordering:Line', drink: mocha}, allergies: []}
    expect: []
  - id: a-latte-has-dairy
    args: {line: {$type: 'cafe.ordering:Line', drink: latte}, allergies: [dairy]}
    expect: [dairy]
  - id: oat-milk-replaces-the-dairy
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [oat milk]}
      allergies: [dairy]
    expect: []
  - id: but-brings-gluten
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [oat milk]}
      allergies: [dairy, gluten]
    expect: [gluten]
  - id: hazelnut-syrup-has-nuts
    args:
      line: {$type: 'cafe.ordering:Line', drink: americano, options: [hazelnut]}
      allergies: [nuts]
    expect: [nuts]
  - id: a-syrup-does-not-replace-the-dairy
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [vanilla]}
      allergies: [dairy]
    expect: [dairy]
  - id: every-hazard-is-listed
    args:
      line: {$type: 'cafe.ordering:Line', drink: mocha, options: [hazelnut]}
      allergies: [soy, nuts, dairy]
    expect: [dairy, nuts, soy]
