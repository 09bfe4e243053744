package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lent-inference/lent"
	"github.com/lent-inference/lent/internal/kubernetes"
)

// drainWhenScaledDown has a node drain itself if it is stopped because its StatefulSet no longer has its pod.
func drainWhenScaledDown(config *lent.NodeConfig, podName string) error {
	pod, err := kubernetes.ParsePod(podName)
	if err != nil {
		return fmt.Errorf("--pod: %w", err)
	}
	founder, log := len(config.Peers) > 0, config.Log
	config.Unwanted = func(ctx context.Context) bool {
		replicas, err := pod.Replicas(ctx)
		if err != nil && !errors.Is(err, kubernetes.ErrDeleted) {
			log.Warn("cannot tell a restart from a scale-down, so the node stays a member", "error", err)
		}
		// Without founders the cluster is switched off, and must come back as it was.
		return err == nil && pod.Ordinal >= replicas && (replicas > 0 || !founder)
	}
	return nil
}
