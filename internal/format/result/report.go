package result

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
)

const (
	// ReportFile is the usual name of a result's report.
	ReportFile = "report.html"
	// ReportMark is the generator that a report of lent's names near its start.
	ReportMark = "lent-ctl report"
)

// removeReport removes a report that lent drew of an earlier result in dir.
func removeReport(dir string) error {
	path := filepath.Join(dir, ReportFile)
	var head []byte
	// What cannot be read is not known to be a report, and stays.
	if file, err := os.Open(path); err == nil {
		head, _ = io.ReadAll(io.LimitReader(file, 256))
		_ = file.Close()
	}
	if bytes.Contains(head, []byte(`<meta name="generator" content="`+ReportMark+`">`)) {
		return os.Remove(path)
	}
	return nil
}
