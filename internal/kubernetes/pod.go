// Package kubernetes lets a pod of a StatefulSet ask why it is being stopped.
package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// accountFolder is where Kubernetes puts the credentials of a pod's service account.
const accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount"

// Pod is a pod of a StatefulSet.
type Pod struct {
	Set     string
	Ordinal int
}

// ParsePod reads a name such as lent-worker-2.
func ParsePod(name string) (Pod, error) {
	dash := strings.LastIndexByte(name, '-')
	ordinal, err := strconv.Atoi(name[dash+1:])
	if dash < 1 || err != nil {
		return Pod{}, fmt.Errorf("expected the name of a pod of a StatefulSet, such as lent-worker-2, found %q", name)
	}
	return Pod{Set: name[:dash], Ordinal: ordinal}, nil
}

// ErrDeleted reports a StatefulSet that no longer exists.
var ErrDeleted = errors.New("the StatefulSet was deleted")

// Replicas returns how many pods the set should have. The pod's service account must be allowed to get the set's scale.
func (p Pod) Replicas(ctx context.Context) (int, error) {
	account := map[string][]byte{"namespace": nil, "token": nil, "ca.crt": nil}
	for name := range account {
		var err error
		if account[name], err = os.ReadFile(filepath.Join(accountFolder, name)); err != nil {
			return 0, err
		}
	}
	address := url.URL{Scheme: "https", Host: net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		address.JoinPath("apis/apps/v1/namespaces", string(account["namespace"]), "statefulsets", p.Set, "scale").String(), nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(account["token"])))
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(account["ca.crt"])
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	var scale struct{ Spec struct{ Replicas int } }
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&scale)
	case http.StatusNotFound:
		err = ErrDeleted
	default:
		err = fmt.Errorf("asking for the scale of the StatefulSet %s: %s", p.Set, response.Status)
	}
	return scale.Spec.Replicas, err
}
