package runner

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// install fills a volume with what lets any image be a sandbox: this program,
// under both its names. It is safe to repeat.
func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.Open(self)
	if err != nil {
		return err
	}
	defer program.Close()
	copied, err := os.OpenFile(filepath.Join(dir, "ov"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, program)
	alias := filepath.Join(dir, "overstory")
	return errors.Join(cmp.Or(err, copied.Close()), os.RemoveAll(alias), os.Symlink("ov", alias))
}
