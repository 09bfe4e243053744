version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        # Messages for a terminal: when they cannot be written, there is nobody to tell.
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        # These return their receiver.
        - (*github.com/lent-inference/lent/factornode.Error).WithFactors
        - (*github.com/lent-inference/lent/factornode.Error).WithVariables
    gocognit:
      min-complexity: 35
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The QF checks are an editor's offers to rewrite, not faults.
      checks: [all, "-QF*"]
  exclusions:
    generated: strict
    rules:
      - path: _test\.go
        linters: [gocognit, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lent-inference/lent]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
