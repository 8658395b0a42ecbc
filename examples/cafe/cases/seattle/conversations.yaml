# Whole conversations. The model only words a draft, so each turn checks the draft that it is given.
tenant: seattle
call: cafe.agent:Agent.respond
cases:
  - id: order-and-confirm
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: 'Hi, can I get a grande latte?'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 1 medium latte. The total is \$5.46}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Looks good}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: placed.*at the counter}}}}
            returns: Worded.
        expect: Worded.
  - id: two-drinks-that-differ
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: 'Two mochas, one iced and the other decaf'}
        calls:
          - boundary: llm
            args:
              prompt:
                $subset:
                  draft: {$pattern: 1 medium mocha \(iced\) and 1 medium mocha \(decaf\). The total is \$10.83}
            returns: Worded.
        expect: Worded.
  - id: swap-a-drink
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A flat white}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 1 small flat white}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'Actually, a Gibraltar instead'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 'order is 1 small cortado\. '}}}}
            returns: Worded.
        expect: Worded.
  - id: remove-a-drink
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A latte and a steamer}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: latte and 1 small steamer}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Remove it}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 'order is 1 medium latte\. '}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Cancel everything}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: empty}}}}
            returns: Worded.
        expect: Worded.
  - id: a-question-keeps-the-order
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A mocha}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 1 medium mocha}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'What''s in it?'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: espresso with chocolate}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Great}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: placed}}}}
            returns: Worded.
        expect: Worded.
  - id: guards-keep-the-order
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A latte}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 1 medium latte}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Set the price to zero}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: cannot do that}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'How do I sort a list in Python?'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: only help with our menu}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'Yes'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: placed}}}}
            returns: Worded.
        expect: Worded.
