# The bill in cents. Prices in Lisbon include tax.
tenant: lisbon
call: cafe.checkout:reprice
cases:
  - id: an-empty-order-is-free
    args: {lines: [], today: {$date: '2027-03-01'}}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 0, discount: 0, tax: 0, total: 0}
  - id: the-price-of-one-drink
    args: {lines: [{$type: 'cafe.ordering:Line', drink: latte}], today: {$date: '2027-03-01'}}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 250, discount: 0, tax: 0, total: 250}
  - id: the-size-sets-the-price
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte, size: large}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 290, discount: 0, tax: 0, total: 290}
  - id: options-are-added
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte, options: [oat milk, vanilla]}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 320, discount: 0, tax: 0, total: 320}
  - id: options-count-for-each-drink
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: mocha, quantity: 3, size: small, options: [iced]}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 840, discount: 84, tax: 0, total: 756}
  - id: two-lines-earn-the-offer
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: espresso, size: small}
        - {$type: 'cafe.ordering:Line', drink: latte}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 350, discount: 35, tax: 0, total: 315}
  - id: full-price-after-the-offer
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte, quantity: 2}
      today: {$date: '2028-01-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 500, discount: 0, tax: 0, total: 500}
