// Package examples has the example models and their tables, so that an installed lent-ctl can write them out.
package examples

import "embed"

// Files has the models and their tables, by their paths within this folder.
//
//go:embed *.bif *.csv *.evid *.g2o *.mtx *.uai */*.yaml */*.csv
var Files embed.FS
