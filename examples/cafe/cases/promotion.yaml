# 10% off two or more drinks, until 31 December 2027.
call: cafe.checkout:discount
cases:
  - id: one-drink-gets-nothing
    args: {subtotal: 500, drinks: 1, today: {$date: '2027-03-01'}}
    expect: 0
  - id: two-drinks-get-a-tenth
    args: {subtotal: 500, drinks: 2, today: {$date: '2027-03-01'}}
    expect: 50
  - id: more-drinks-get-no-more
    args: {subtotal: 2000, drinks: 7, today: {$date: '2027-03-01'}}
    expect: 200
  - id: a-fraction-of-a-cent-goes-to-the-shop
    args: {subtotal: 999, drinks: 2, today: {$date: '2027-03-01'}}
    expect: 99
  - id: the-last-day-counts
    args: {subtotal: 500, drinks: 2, today: {$date: '2027-12-31'}}
    expect: 50
  - id: the-day-after-does-not
    args: {subtotal: 500, drinks: 2, today: {$date: '2028-01-01'}}
    expect: 0
  - id: an-empty-order-gets-nothing
    args: {subtotal: 0, drinks: 0, today: {$date: '2027-03-01'}}
    expect: 0
