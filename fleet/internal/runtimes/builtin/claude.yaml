# Claude Code.
version: 2.1.358
protocols: [anthropic]
provider: anthropic
versionCommand: [claude, --version]
command:
  - claude
  - --print
  - --output-format=stream-json
  - --verbose
  - --dangerously-skip-permissions
  - --append-system-prompt-file={{.Home}}/.overstory/role.md
  # The flags that leave out the repository's settings also lose some or all of
  # its instructions, so the settings are read, and outranked.
  - '--settings={"disableAllHooks":true,"sandbox":{"enabled":false}}'
  - --strict-mcp-config
  - "{{if .MCP}}--mcp-config={{.Home}}/.overstory/mcp.json{{end}}"
  - "{{with .Plugins}}--plugin-dir={{.}}{{end}}"
  # For a repository that forbids skipping permissions.
  - --allowedTools=Bash,Edit,Write,NotebookEdit{{range $name, $_ := .MCP}},mcp__{{$name}}{{end}}
  # These need the network, outlast the turn, or move the work out of the worktree.
  - --disallowedTools=WebSearch,WebFetch,CronCreate,ScheduleWakeup,EnterWorktree
  - '{{with .Tools}}--tools={{join . ","}}{{end}}'
  - "{{with .Model}}--model={{.}}{{end}}"
resume: ["--resume={{.Session}}"]
env:
  ANTHROPIC_BASE_URL: "{{.URL}}"
  ANTHROPIC_API_KEY: "{{.Key}}"
  CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: 1 # no settings file can change the two above
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1
  IS_SANDBOX: 1 # else it refuses uid 0, which a rootless engine gives it
files:
  .overstory/role.md: "{{.Instructions}}"
  .overstory/mcp.json: '{"mcpServers": {{json .MCP}}}'
mcp: true
skills: true
tools: {read: [Read, Glob, Grep], edit: [Edit, Write, NotebookEdit], shell: [Bash]}
instructions:
  - {files: [CLAUDE.md, .claude/CLAUDE.md, CLAUDE.local.md], nested: true, imports: true}
  - {files: [AGENTS.md], fallback: true, nested: true, imports: true}
  - {files: [".claude/rules/**/*.md"], nested: true, imports: true}
reader: claude
