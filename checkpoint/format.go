package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
)

// Format is a sort of stored bytes. They start with the line "lent NAME VERSION"
// and end with a CRC-32C of a label and the payload. The label says what the
// bytes are meant to be, so that sound bytes in the wrong place are not taken.
type Format struct {
	Name    string
	Version int
}

// ErrCorrupt reports bytes that are not as they were written.
var ErrCorrupt = errors.New("it is corrupt")

// VersionError reports bytes from another release.
type VersionError struct {
	Format Format
	Found  int
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("it is in version %d of the %s format, and this release of lent reads version %d", e.Found, e.Format.Name, e.Format.Version)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (f Format) prefix() string { return "lent " + f.Name + " " }

func (f Format) header() string { return f.prefix() + strconv.Itoa(f.Version) + "\n" }

// Seal returns the stored form of a payload that is given in parts.
func (f Format) Seal(label string, parts ...[]byte) []byte {
	sum := crc32.Checksum([]byte(label), castagnoli)
	whole := [][]byte{[]byte(f.header())}
	for _, part := range parts {
		sum, whole = crc32.Update(sum, castagnoli, part), append(whole, part)
	}
	return bytes.Join(append(whole, binary.LittleEndian.AppendUint32(nil, sum)), nil)
}

// Open returns the payload within sealed, or ErrCorrupt or a *VersionError.
func (f Format) Open(label string, sealed []byte) ([]byte, error) {
	if err := f.verify(label, bytes.NewReader(sealed), int64(len(sealed))); err != nil {
		return nil, err
	}
	return sealed[len(f.header()) : len(sealed)-crc32.Size], nil
}

func (f Format) verify(label string, sealed io.ReaderAt, size int64) error {
	reader := bufio.NewReader(io.NewSectionReader(sealed, 0, size))
	line, _ := reader.ReadSlice('\n')
	if header := string(line); header != f.header() {
		digits, ours := strings.CutPrefix(strings.TrimSuffix(header, "\n"), f.prefix())
		if version, err := strconv.Atoi(digits); ours && err == nil && version != f.Version {
			return &VersionError{Format: f, Found: version}
		}
		return ErrCorrupt
	}
	sum := crc32.New(castagnoli)
	sum.Write([]byte(label))
	_, err := io.CopyN(sum, reader, size-int64(len(line))-crc32.Size)
	var stored uint32
	if err != nil || binary.Read(reader, binary.LittleEndian, &stored) != nil || stored != sum.Sum32() {
		return ErrCorrupt
	}
	return nil
}
