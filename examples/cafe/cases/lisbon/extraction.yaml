# A clause as an order line, and changes to a line.
tenant: lisbon
call: cafe.ordering:extract
cases:
  - id: medium-by-default
    args: {clause: a latte}
    expect: {$type: 'cafe.ordering:Line', drink: latte}
  - id: the-only-size-by-default
    args: {clause: uma bica}
    expect: {$type: 'cafe.ordering:Line', drink: espresso, size: small}
  - id: every-part
    args: {clause: two large iced mochas with oat}
    expect:
      $type: cafe.ordering:Line
      drink: mocha
      quantity: 2
      size: large
      options: [iced, oat milk]
  - id: options-are-sorted
    args: {clause: a vanilla decaf latte}
    expect: {$type: 'cafe.ordering:Line', drink: latte, options: [decaf, vanilla]}
  - id: the-last-size-counts
    args: {clause: a small no wait large latte}
    expect: {$type: 'cafe.ordering:Line', drink: latte, size: large}
  - id: no-drink-no-line
    args: {clause: with oat milk}
    expect: null
  - id: a-milk-replaces-a-milk
    call: cafe.ordering:amend
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [oat milk]}
      text: with almond
    expect: {$type: 'cafe.ordering:Line', drink: latte, options: [almond milk]}
  - id: syrups-add-up
    call: cafe.ordering:amend
    args:
      line: {$type: 'cafe.ordering:Line', drink: latte, options: [vanilla]}
      text: add caramel
    expect: {$type: 'cafe.ordering:Line', drink: latte, options: [caramel, vanilla]}
  - id: a-new-size-keeps-the-rest
    call: cafe.ordering:amend
    args:
      line:
        $type: cafe.ordering:Line
        drink: mocha
        quantity: 2
        size: small
        options: [decaf]
      text: make it grande
    expect:
      $type: cafe.ordering:Line
      drink: mocha
      quantity: 2
      size: large
      options: [decaf]
