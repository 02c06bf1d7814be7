description: Tries the cases of the skill that the prompt names, or with * of all skills, and fails if any does.
steps:
  list:
    role: scout
    with: {skill: trim(prompt)}
    script: |
      # Read the cases
      ov skill check --json -- "$(cat "$OVERSTORY_INPUT/skill")"
    schema: {type: object, required: [cases]}

  try:
    needs: [list]
    each: steps.list.output.cases
    prompt: ${{ item.prompt }}

  check:
    needs: [try]
    role: scout
    each: steps.try.items
    from: item.branch
    with: {case: item.item.skill + "/" + item.item.name, check: item.item.check, answer: item.answer}
    script: |
      # Judge a case
      if sh -e "$OVERSTORY_INPUT/check" >"$HOME/check.log" 2>&1 </dev/null; then
        echo "PASSED $(cat "$OVERSTORY_INPUT/case")"
      else
        echo "FAILED $(cat "$OVERSTORY_INPUT/case") $(tail -c 200 "$HOME/check.log")"
      fi

  report:
    role: scout
    with:
      all: join(map(steps.check.items, .answer), "\n")
      failed: join(filter(map(steps.check.items, .answer), {# startsWith "FAILED"}), "\n")
    script: |
      # Report the cases
      cd "$OVERSTORY_INPUT"
      if [ -s failed ]; then
        cat failed >&2
        exit 1
      fi
      if [ -s all ]; then cat all; else echo "No skill has cases."; fi
