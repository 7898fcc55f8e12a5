// Package e2e tests the sluice binary from outside, through a real Envoy.
//
// It is a module of its own, so that what only tests need stays out of the product's go.mod.
package e2e
