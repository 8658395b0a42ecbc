# Whole conversations. The model only words a draft, so each turn checks the draft that it is given.
tenant: lisbon
call: cafe.agent:Agent.respond
cases:
  - id: order-and-confirm
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: 'Um galão for Ana, to go'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: '1 medium latte, to go. The total is €2.50'}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'Yes'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: placed.*takeaway window under the name Ana}}}}
            returns: Worded.
        expect: Worded.
  - id: change-the-milk
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A large latte}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: total is €2.90}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'With oat milk, please'}
        calls:
          - boundary: llm
            args:
              prompt:
                $subset: {draft: {$pattern: order is 1 large latte \(oat milk\). The total is €3.30}}
            returns: Worded.
        expect: Worded.
  - id: a-second-drink-earns-the-offer
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A mocha}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: total is €3.10}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Another one}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: order is 2 medium mochas. The total is €5.58}}}}
            returns: Worded.
        expect: Worded.
  - id: an-allergy-is-remembered
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: 'I''m allergic to nuts. A latte, please'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: 1 medium latte}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Add hazelnut}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: contains nuts}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Okay}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: placed}}}}
            returns: Worded.
        expect: Worded.
  - id: a-sold-out-drink-is-not-ordered
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: A cold brew}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: sold out}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: 'Yes'}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: Which drink}}}}
            returns: Worded.
        expect: Worded.
  - id: three-misses-call-a-person
    calls:
      - {boundary: clock, returns: {$date: '2027-03-01'}, repeat: true}
    turns:
      - args: {message: Eh}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: pardon}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Hm}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: pardon}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Pff}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: pardon}}}}
            returns: Worded.
        expect: Worded.
      - args: {message: Argh}
        calls:
          - boundary: llm
            args: {prompt: {$subset: {draft: {$pattern: member of our staff}}}}
            returns: Worded.
        expect: Worded.
