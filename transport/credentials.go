package transport

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"time"
)

// Role is what a certificate allows. It is the certificate's common name.
type Role string

const (
	// Authority signs the certificates of one cluster. No node or client needs its key.
	Authority Role = "authority"
	// Node may join the cluster.
	Node Role = "node"
	// Client may control jobs.
	Client Role = "client"
)

const (
	day           = 24 * time.Hour
	authorityLife = 20 * 365 * day
	holderLife    = 2 * 365 * day
	warnBefore    = 90 * day
	// nodeName stands for every node's host name, so that addresses can change freely.
	nodeName = "node.lent.invalid"
)

// Credentials is a key, its certificate, and the certificate of the cluster's authority.
type Credentials struct {
	own       tls.Certificate
	authority *x509.Certificate
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority(now time.Time) (*Credentials, error) {
	template := certificate(Authority, now, now.Add(authorityLife))
	template.IsCA, template.BasicConstraintsValid, template.MaxPathLenZero = true, true, true
	template.KeyUsage = x509.KeyUsageCertSign
	return sign(template, nil)
}

// Issue has an authority make credentials for a node or a client.
func (c *Credentials) Issue(role Role, now time.Time) (*Credentials, error) {
	if err := c.Require(Authority, now); err != nil {
		return nil, err
	}
	template := certificate(role, now, now.Add(min(holderLife, c.authority.NotAfter.Sub(now))))
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if role == Node {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
		template.DNSNames = []string{nodeName}
	}
	return sign(template, c)
}

// Throwaway returns credentials for a cluster that will never need others.
func Throwaway() (node, client *Credentials, err error) {
	now := time.Now()
	authority, err := NewAuthority(now)
	if err != nil {
		return nil, nil, err
	}
	node, nodeErr := authority.Issue(Node, now)
	client, clientErr := authority.Issue(Client, now)
	return node, client, errors.Join(nodeErr, clientErr)
}

func certificate(role Role, now, end time.Time) *x509.Certificate {
	// It starts a day early, for machines whose clocks are behind.
	return &x509.Certificate{Subject: pkix.Name{Organization: []string{"lent"}, CommonName: string(role)}, NotBefore: now.Add(-day), NotAfter: end}
}

// sign makes a key and its certificate, which signs itself if authority is nil.
func sign(template *x509.Certificate, authority *Credentials) (*Credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		signer = authority.own
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	made := &Credentials{own: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, authority: leaf}
	if authority != nil {
		made.authority = authority.authority
	}
	return made, nil
}

// PEM returns the certificate, the authority's certificate and the key.
func (c *Credentials) PEM() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(c.own.PrivateKey)
	return bytes.Join([][]byte{
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.own.Leaf.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.authority.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, nil), err
}

// LoadCredentials reads a file that holds what PEM returned, for the given role.
func LoadCredentials(path string, role Role) (*Credentials, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading credentials: %w", err)
	}
	own, err := tls.X509KeyPair(text, text)
	if err != nil || len(own.Certificate) != 2 {
		return nil, fmt.Errorf("%s: expected two certificates and a key, as `lent-ctl init` writes them", path)
	}
	authority, err := x509.ParseCertificate(own.Certificate[1])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	own.Certificate = own.Certificate[:1]
	c := &Credentials{own: own, authority: authority}
	if err := c.Require(role, time.Now()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Require returns an error unless the credentials are for that role and have not expired.
func (c *Credentials) Require(role Role, now time.Time) error {
	if found := roleOf(c.own.Leaf); found != role {
		return fmt.Errorf("expected %s credentials, found %s credentials", role, found)
	}
	if now.After(c.own.Leaf.NotAfter) {
		return errors.New(c.Warning(now))
	}
	return nil
}

// End returns when the credentials expire.
func (c *Credentials) End() time.Time { return c.own.Leaf.NotAfter }

// Warning returns a sentence once the credentials are near their end, and else "".
func (c *Credentials) Warning(now time.Time) string {
	end := c.End()
	if end.Sub(now) > warnBefore {
		return ""
	}
	return fmt.Sprintf("the %s certificate is valid until %s: make a new one with `lent-ctl init --renew DIR`",
		roleOf(c.own.Leaf), end.Format(time.DateOnly))
}

func roleOf(certificate *x509.Certificate) Role { return Role(certificate.Subject.CommonName) }

// mutualTLS returns the settings, for either end, of a connection with any holder of the cluster's credentials.
func (c *Credentials) mutualTLS() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(c.authority)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{c.own},
		RootCAs: roots, ServerName: nodeName,
		ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

// PeerTLS returns the settings, for either end, of a connection that only nodes may make.
func (c *Credentials) PeerTLS() *tls.Config {
	config := c.mutualTLS()
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if role := roleOf(state.PeerCertificates[0]); role != Node {
			return fmt.Errorf("expected node credentials, found %s credentials", role)
		}
		return nil
	}
	return config
}
