# When a person takes over, and why.
call: cafe.guards:escalation
cases:
  - id: a-refund
    args: {text: I want a refund}
    expect: payment
  - id: a-double-charge
    args: {text: I was charged twice!}
    expect: payment
  - id: an-allergic-reaction
    args: {text: I'm having an allergic reaction}
    expect: health
  - id: a-burn
    args: {text: The lid came off and it burned my hand}
    expect: health
  - id: health-comes-before-payment
    args: {text: I got food poisoning and want my money back}
    expect: health
  - id: the-manager
    args: {text: Get me the manager}
    expect: asked
  - id: a-real-person
    args: {text: 'Can I talk to a real person?'}
    expect: asked
  - id: an-allergy-alone-is-routine
    args: {text: I'm allergic to nuts}
    expect: null
  - id: an-order-is-routine
    args: {text: 'A latte, please'}
    expect: null
  - id: two-misses-are-tolerated
    args: {text: hmm, misses: 2}
    expect: null
  - id: the-third-miss-is-not
    args: {text: hmm, misses: 3}
    expect: stuck
  - id: nor-is-a-fourth
    args: {text: hmm, misses: 4}
    expect: stuck
  - id: a-stated-reason-beats-being-stuck
    args: {text: refund, misses: 3}
    expect: payment
