// Package soak holds the long tests, behind the build tag soak: mixed traffic under faults, and a flood of identities.
// `make soak` runs them. They need Linux.
package soak
