# Words that point back are replaced by the last drink.
call: cafe.language:reformulate
cases:
  - id: another-one
    args: {text: 'Another one, please', last_drink: latte}
    expect: one latte, please
  - id: one-more
    args: {text: 'Can I get one more?', last_drink: mocha}
    expect: Can I get one mocha?
  - id: the-same-again
    args: {text: the same again, last_drink: chai latte}
    expect: one chai latte
  - id: two-more
    args: {text: two more please, last_drink: cortado}
    expect: two cortados please
  - id: a-figure-and-more
    args: {text: 3 more!, last_drink: latte}
    expect: 3 lattes!
  - id: more-of-something-else-is-kept
    args: {text: two more pumps of vanilla, last_drink: latte}
    expect: two more pumps of vanilla
  - id: what-is-in-it
    args: {text: 'What''s in it?', last_drink: mocha}
    expect: What's in the mocha?
  - id: how-much-is-that
    args: {text: 'How much is that?', last_drink: latte}
    expect: How much is the latte?
  - id: remove-it
    args: {text: Please remove it, last_drink: latte}
    expect: Please remove the latte
  - id: nothing-to-point-back-to
    args: {text: another one, last_drink: null}
    expect: another one
  - id: a-plain-request-is-kept
    args: {text: A large mocha, last_drink: latte}
    expect: A large mocha
