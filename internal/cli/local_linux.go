package cli

import (
	"errors"
	"io/fs"
	"path/filepath"

	"volume-mover/transfer"
)

// localEndpoint resolves the symlinks in a path that the user typed, as far as it exists.
func localEndpoint(dir string) (endpoint, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return endpoint{}, err
	}
	for missing := ""; ; dir, missing = filepath.Dir(dir), filepath.Join(filepath.Base(dir), missing) {
		if real, err := filepath.EvalSymlinks(dir); !errors.Is(err, fs.ErrNotExist) {
			return endpoint{dir: filepath.Join(real, missing)}, err
		}
	}
}

// startLocalAgent serves a local directory. The address is "" unless it listens.
func startLocalAgent(config transfer.Config) (_ agent, address string, err error) {
	local, err := transfer.Start(config)
	if err != nil {
		return nil, "", err
	}
	if config.Listen != "" {
		address = local.Addr().String()
	}
	return local, address, nil
}
