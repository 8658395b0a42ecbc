# The bill in cents. Seattle adds 10.35% tax, after the discount.
tenant: seattle
call: cafe.checkout:reprice
cases:
  - id: tax-rounds-down
    args: {lines: [{$type: 'cafe.ordering:Line', drink: latte}], today: {$date: '2027-03-01'}}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 495, discount: 0, tax: 51, total: 546}
  - id: tax-rounds-up
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: espresso, size: small}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 325, discount: 0, tax: 34, total: 359}
  - id: half-a-cent-rounds-up
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: steamer, quantity: 10, size: small}
      today: {$date: '2028-01-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 3000, discount: 0, tax: 311, total: 3311}
  - id: a-free-option-costs-nothing
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte, options: [decaf, iced]}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 495, discount: 0, tax: 51, total: 546}
  - id: options-are-taxed
    args:
      lines:
        - $type: cafe.ordering:Line
          drink: mocha
          size: large
          options: [oat milk, double shot]
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 775, discount: 0, tax: 80, total: 855}
  - id: tax-follows-the-discount
    args:
      lines:
        - {$type: 'cafe.ordering:Line', drink: latte, quantity: 2}
      today: {$date: '2027-03-01'}
    expect: {$type: 'cafe.checkout:Bill', subtotal: 990, discount: 99, tax: 92, total: 983}
