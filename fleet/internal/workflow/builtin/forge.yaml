description: Writes a new skill with its evaluation cases, and delivers it only if they pass. It is locked while the existing skills' cases fail.
steps:
  existing:
    role: scout
    script: |
      # Read the cases of the skills that there are
      ov skill check --json '*'
    schema: &cases {type: object, required: [cases]}

  retry:
    needs: [existing]
    each: steps.existing.output.cases
    prompt: ${{ item.prompt }}

  recheck:
    needs: [retry]
    role: scout
    each: steps.retry.items
    from: item.branch
    with: &trial {case: item.item.skill + "/" + item.item.name, check: item.item.check, answer: item.answer}
    script: &judge |
      # Judge a case
      if sh -e "$OVERSTORY_INPUT/check" >"$HOME/check.log" 2>&1 </dev/null; then
        echo "PASSED $(cat "$OVERSTORY_INPUT/case")"
      else
        echo "FAILED $(cat "$OVERSTORY_INPUT/case") $(tail -c 200 "$HOME/check.log")"
      fi

  lock:
    needs: [recheck]
    if: any(steps.recheck.items, .answer startsWith "FAILED")
    role: scout
    with:
      failed: join(filter(map(steps.recheck.items, .answer), {# startsWith "FAILED"}), "\n")
    script: |
      # Refuse to add to skills that fail
      cat "$OVERSTORY_INPUT/failed" >&2
      printf '\n%s\n' "forge is locked while these cases fail: mend or remove their skills until ov skill eval passes, and then start a new run" >&2
      exit 1

  write:
    needs: [lock]
    files: '".claude/skills"'
    prompt: |
      Write a new skill for this project's agents.

      ${{ prompt }}

      First do such a task by hand, and undo it, to learn what an agent here would get wrong. Then make the folder
      .claude/skills/NAME, with a name of small letters and hyphens that no skill has yet. Change nothing outside it.
      If git ignores that folder, add its files with git add -f.

      SKILL.md there starts with a line of ---, a name: line, a description: line and another line of ---. An agent sees only the
      description until it chooses the skill, so say in it what the skill does and when to use it. Below, give the steps, the
      project's own commands and paths, and the traps. Leave out what a capable agent knows already. Put long references and
      scripts in files beside it.

      evals.yaml there has two to five cases, each another kind of task, and none an example from SKILL.md:

      cases:
        some-name:
          prompt: A task as a user would give it, which does not repeat what the skill says.
          check: |
            grep -q expected some/file
            grep -q expected "$OVERSTORY_INPUT/answer"

      A fresh agent gets each prompt, with the skill. The check is then run by sh -e on the files that this agent leaves, with its last
      message in $OVERSTORY_INPUT/answer. It must accept any correct result, and fail if nothing was done. The skill is kept only
      if every case passes. `ov skill check NAME` tells you whether both files can be read.
    schema:
      type: object
      required: [name]
      properties:
        name: {type: string, pattern: '^[a-z0-9][a-z0-9-]{0,62}$'}

  read:
    needs: [write]
    role: scout
    from: steps.write.branch
    with: {name: steps.write.output.name, base: base}
    script: |
      # Read the new skill's cases
      name=$(cat "$OVERSTORY_INPUT/name") since="origin/$(cat "$OVERSTORY_INPUT/base")...HEAD"
      if [ -n "$(git diff --name-only "$since" -- ":!.claude/skills/$name/" ":!.mulch/expertise/")" ] ||
        [ -z "$(git diff --name-only --diff-filter=A "$since" -- ".claude/skills/$name/SKILL.md")" ]; then
        echo "$name is not offered: forge adds one new skill, and changes no other" >&2
        exit 1
      fi
      ov skill check --json "$name"
    schema: *cases

  blank:
    needs: [read]
    role: scout
    each: steps.read.output.cases
    from: steps.write.branch
    with: {case: item.skill + "/" + item.name, check: item.check, answer: '""'}
    script: |
      # See that a case fails when nothing was done
      if sh -e "$OVERSTORY_INPUT/check" >/dev/null 2>&1 </dev/null; then
        echo "$(cat "$OVERSTORY_INPUT/case") passes with no work done, so it proves nothing, and the skill is not offered" >&2
        exit 1
      fi

  try:
    needs: [blank]
    each: steps.read.output.cases
    from: steps.write.branch
    prompt: ${{ item.prompt }}

  check:
    needs: [try]
    role: scout
    each: steps.try.items
    from: item.branch
    with: *trial
    script: *judge

  verdict:
    needs: [check]
    if: any(steps.check.items, .answer startsWith "FAILED")
    role: scout
    with:
      failed: join(filter(map(steps.check.items, .answer), {# startsWith "FAILED"}), "\n")
      draft: steps.write.branch
    script: |
      # Refuse a skill whose cases fail
      cat "$OVERSTORY_INPUT/failed" >&2
      printf '\n%s\n' "the skill is not offered, since these cases fail: its draft is on $(cat "$OVERSTORY_INPUT/draft"); start a new run that says what it got wrong" >&2
      exit 1

  offer:
    from: steps.write.branch
    with: {name: steps.write.output.name, cases: 'join(map(steps.check.items, .answer), "\n")'}
    script: |
      # Deliver the skill
      echo "The skill $(cat "$OVERSTORY_INPUT/name") passes its cases."
      cat "$OVERSTORY_INPUT/cases"
