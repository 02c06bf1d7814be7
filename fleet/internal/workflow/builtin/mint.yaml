description: "Takes a feature from an idea to a landed change: spec, research, plan, build in parallel, verify, heal, ship."
steps:
  spec:
    role: scout
    prompt: |
      Write the spec for this request. Read enough of the project to use its words.

      ${{ prompt }}

      Give what a user can do afterwards, as statements that a test could check; what happens on bad input; and what is
      out of scope. Where the request is silent, choose what its users would expect, and mark that as your choice.
      Say nothing of how to build it. Keep it to a page.

  research:
    needs: [spec]
    role: scout
    prompt: |
      Find out what a builder must know to meet this spec.

      ${{ steps.spec.answer }}

      Name the code that it touches, the nearest feature to copy from, the helpers not to write again, and how such code
      is tested here. Run the tests once, and say which fail already.

  plan:
    needs: [research]
    role: scout
    prompt: |
      Split the work for this spec into tasks for builders who work at the same time.

      ${{ steps.spec.answer }}

      What a scout has found:

      ${{ steps.research.answer }}

      Each builder starts from the code as it is now, never sees another's work, and can change only the files and folders
      that you list for it, tests included. So no two tasks may share a file. Where one part calls another, write the exact
      interface into both tasks. Parts that cannot be built apart are one task, and one task is a fine plan. Give paths from the
      top of the repository, with no patterns.
      ${{ last == nil ? "" : "\nIn this earlier plan, two tasks shared a file or a folder:\n\n" + last.answer }}
    # Parts that conflict would be found out only once all were paid for.
    repeat:
      max: 3
      until: >-
        let paths = map(last.output.tasks, map(.files, trim(#, "/") + "/"));
        all(0..len(paths) - 1, let own = paths[#];
        none(flatten(take(paths, #)), let other = #; any(own, # startsWith other || other startsWith #)))
    schema:
      type: object
      required: [tasks]
      properties:
        tasks:
          type: array
          minItems: 1
          maxItems: 8
          items:
            type: object
            required: [title, task, files]
            properties:
              title: {type: string}
              task: {type: string}
              files: {type: array, minItems: 1, items: {type: string, pattern: '^[^*?]+$'}}

  build:
    needs: [plan]
    each: steps.plan.output.tasks
    files: item.files
    prompt: |
      ${{ item.title }}

      ${{ item.task }}

      It is one part of the spec below. Others build the rest meanwhile, so a test that needs their parts may fail for now.

      ${{ steps.spec.answer }}

      What a scout has found:

      ${{ steps.research.answer }}

  verify:
    needs: [build]
    role: scout
    from: steps.build.branches
    with:
      gates: join(map(gates, let try = "(\n" + .command + "\n) || "; join(map(0..#.retries, try), "") + "exit"), "\n")
    script: |
      # Run the gates on the parts together
      if sh "$OVERSTORY_INPUT/gates" >"$HOME/gates.log" 2>&1; then
        echo PASSED
      else
        echo FAILED
        tail -n 200 "$HOME/gates.log" | tail -c 20000
      fi

  heal:
    needs: [verify]
    if: steps.verify.answer startsWith "FAILED"
    from: steps.build.branches
    prompt: |
      Make the gates pass. Your branch has the parts that several builders made apart, and together they fail:

      ${{ steps.verify.answer }}

      Find the cause, which is often where two parts meet, and mend that. Keep to the spec:

      ${{ steps.spec.answer }}

  ship:
    from: steps.heal.branch ?? steps.build.branches
    prompt: |
      Make this branch ready to land. It should meet the spec below.

      ${{ steps.spec.answer }}

      Read `git diff origin/${{ base }}...HEAD` against each statement of the spec. Add what is missing, remove what two builders
      both wrote, and bring the docs up to date. If all is well, change nothing. Your last message describes the change to whoever
      asked for it: what it does, what you checked, and what you could not.
