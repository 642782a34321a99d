package agent

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// serveHealth serves the probes, if there is an address. They change nothing.
func serveHealth(address string, ready *atomic.Bool) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "not registered with the API server yet", http.StatusServiceUnavailable)
		}
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // if it ends early, the probes tell
	return func() {
		_ = server.Close()
		serving.Wait()
	}, nil
}
