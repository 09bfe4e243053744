package main

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/lent-inference/lent/transport"
)

// scrape returns the metrics of a node, each under its name with its labels.
func scrape(node string) (map[string]float64, error) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + transport.Address(node).At(transport.HTTPPort) + "/metrics")
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(response.Body)
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		series, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			metrics[series] = value
		}
	}
	return metrics, errors.Join(err, response.Body.Close())
}
