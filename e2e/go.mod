module github.com/sluice-limiter/sluice/e2e

go 1.26.8

require github.com/sluice-limiter/sluice v0.0.0

replace github.com/sluice-limiter/sluice => ../
