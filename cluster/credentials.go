package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/lent-inference/lent/checkpoint"
	"github.com/lent-inference/lent/transport"
)

// Home returns the folder that has the credentials and the data of a user's own cluster of one.
func Home() (string, error) {
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".lent"), err
}

// CredentialsFile returns the path of a role's credentials in a folder that Init made.
func CredentialsFile(dir string, role transport.Role) string {
	return filepath.Join(dir, string(role)+".pem")
}

// Init makes the credentials of a new cluster in dir. It replaces none that are there.
func Init(dir string) error {
	for _, role := range []transport.Role{transport.Authority, transport.Node, transport.Client} {
		if _, err := os.Lstat(CredentialsFile(dir, role)); err == nil {
			return badInput("%s exists already: use another folder for another cluster, or --renew for this one", CredentialsFile(dir, role))
		}
	}
	authority, err := transport.NewAuthority(time.Now())
	if err != nil {
		return err
	}
	if err := checkpoint.Disk((*os.File).Sync).MakeFolder(dir); err != nil {
		return err
	}
	if err := writeCredentials(dir, transport.Authority, authority); err != nil {
		return err
	}
	return Renew(dir)
}

// Renew has the authority in dir issue new credentials for nodes and clients. The old ones stay valid until their end.
func Renew(dir string) error {
	authority, err := transport.LoadCredentials(CredentialsFile(dir, transport.Authority), transport.Authority)
	if err != nil {
		return badInput("%v", err)
	}
	for _, role := range []transport.Role{transport.Node, transport.Client} {
		issued, err := authority.Issue(role, time.Now())
		if err == nil {
			err = writeCredentials(dir, role, issued)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeCredentials(dir string, role transport.Role, credentials *transport.Credentials) error {
	text, err := credentials.PEM()
	if err != nil {
		return err
	}
	return checkpoint.Disk((*os.File).Sync).WriteFile(CredentialsFile(dir, role), text)
}

// ErrNoCredentials reports that no file was named, and that Home has none.
var ErrNoCredentials = errors.New("no cluster is set up: start one with `lent-node`, or give --credentials")

// LoadCredentials reads a role's credentials from a file, or from Home if path is empty.
func LoadCredentials(path string, role transport.Role) (*transport.Credentials, error) {
	if path == "" {
		home, err := Home()
		path = CredentialsFile(home, role)
		if _, absent := os.Stat(path); err != nil || absent != nil {
			return nil, ErrNoCredentials
		}
	}
	credentials, err := transport.LoadCredentials(path, role)
	if err != nil {
		return nil, badInput("%v", err)
	}
	return credentials, nil
}
