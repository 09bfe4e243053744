// Package release knows which version of lent is running, and which others it can work with.
package release

import (
	"runtime/debug"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

const (
	modulePath = "github.com/lent-inference/lent"
	// unknown is the version of a build that has neither a stamp nor a commit.
	unknown = "devel"
)

// Stamp is the version if the linker sets it. Without it the version is that of the module.
var Stamp string

// Version returns a release such as v1.2.3, the pseudo-version of a commit, or "devel".
func Version() string {
	if Stamp != "" {
		return Stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == modulePath && m.Replace == nil && semver.IsValid(m.Version) {
				return m.Version
			}
		}
	}
	return unknown
}

// Fit is how well two versions go together.
type Fit uint8

// The fits. Cells and results travel as plain columns, so their layout is fixed only within a minor version.
const (
	// Compatible versions are the same, or releases that differ in their patch number alone.
	Compatible Fit = iota
	// Doubtful versions differ, and one of them is no release.
	Doubtful
	// Incompatible versions are releases with different major or minor numbers.
	Incompatible
)

// Compare tells how well two versions go together.
func Compare(a, b string) Fit {
	released := func(version string) bool { return semver.IsValid(version) && !module.IsPseudoVersion(version) }
	switch {
	case a == b:
		return Compatible
	case !released(a) || !released(b):
		return Doubtful
	case semver.MajorMinor(a) == semver.MajorMinor(b):
		return Compatible
	}
	return Incompatible
}
