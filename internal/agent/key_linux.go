package agent

import (
	"crypto/ed25519"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"volume-mover/transfer"
)

// nodeKey loads this node's key, or makes one. Losing it costs nothing: peers
// read the new public half from the MoverAgent.
func nodeKey(stateDir string, log *slog.Logger) (ed25519.PrivateKey, error) {
	path := filepath.Join(stateDir, "node.secret")
	key, err := transfer.KeyFromSecretFile(path)
	if err == nil {
		return key, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		log.Warn("the node's key is unreadable; making a new one", "file", path)
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, []byte(transfer.NewSecret()+"\n"), 0o600); err != nil {
		return nil, err
	}
	return transfer.KeyFromSecretFile(path)
}
