package result

import (
	"bytes"
	"io"
	"os"
	"path/filepath"

	"github.com/lent-inference/lent/factornode"
)

const (
	// ReportFile is the usual name of a result's report.
	ReportFile = "report.html"
	// ReportMark is the generator that a report of lent's names near its start.
	ReportMark = "lent-ctl report"
)

// isReport tells whether lent drew a file. What cannot be read is not known to be a report.
func isReport(path string) bool {
	var head []byte
	if file, err := os.Open(path); err == nil {
		head, _ = io.ReadAll(io.LimitReader(file, 256))
		_ = file.Close()
	}
	return bytes.Contains(head, []byte(`<meta name="generator" content="`+ReportMark+`">`))
}

// removeReport removes a report that lent drew of an earlier result in dir.
func removeReport(dir string) error {
	if path := filepath.Join(dir, ReportFile); isReport(path) {
		return os.Remove(path)
	}
	return nil
}

// WriteReport writes a page to a file, or into a folder, and returns its path. In a folder it replaces only a report.
func WriteReport(path string, page []byte) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() || os.IsPathSeparator(path[len(path)-1]) {
		if path = filepath.Join(path, ReportFile); exists(path) && !isReport(path) {
			return "", factornode.Errorf(factornode.BadInput, "%s is no report of lent's, and would be lost: name the file with --out", path)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", unwritable(path, err)
	}
	return path, WriteWhole(path, page)
}
