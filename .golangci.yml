version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - importas
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    importas:
      # Envoy has dozens of packages called v3. Each has one name throughout.
      alias:
        - {pkg: github.com/envoyproxy/go-control-plane/envoy/config/core/v3, alias: corev3}
        - {pkg: github.com/envoyproxy/go-control-plane/envoy/service/auth/v3, alias: authv3}
        - {pkg: github.com/envoyproxy/go-control-plane/envoy/type/v3, alias: typev3}
        - {pkg: github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3, alias: alsv3}
        - {pkg: github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3, alias: datav3}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [comments, std-error-handling]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
