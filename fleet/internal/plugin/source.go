package plugin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"github.com/overstory-swarm/overstory/fleet/internal/lazyre"
	"github.com/overstory-swarm/overstory/fleet/internal/repo"
	"github.com/overstory-swarm/overstory/fleet/internal/skill"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

var shorthand = lazyre.New(`^\w[\w-]*/[\w.-]+$`)

// reworded fits to a plugin's source what is said of a swarm's remote.
func reworded(err error) error {
	e, ok := errors.AsType[*swarm.Error](err)
	if !ok {
		return err
	}
	words := strings.NewReplacer("git.tokenEnv", "--token-env", "git.ssh", "defaults.git.ssh", "git.known", "defaults.git.known", "read and write", "read")
	return swarm.Errorf(e.Code, "%s", words.Replace(e.Message)).WithHint("%s", words.Replace(e.Hint))
}

// CheckSource refuses one that could not be fetched, or that has a secret in it.
func CheckSource(source string) error { return reworded(repo.CheckURL(URL(source))) }

// URL returns the git URL that a source stands for.
func URL(source string) string {
	if shorthand().MatchString(source) {
		return "https://github.com/" + strings.TrimSuffix(source, ".git") + ".git"
	}
	return source
}

// Fetch reads a plugin from a git remote, by way of a repository that it makes and removes under scratch.
// Nothing is checked out, so no hook or filter runs.
func Fetch(ctx context.Context, scratch string, remote repo.Remote, from swarm.PluginSource) (up swarm.PluginUpload, err error) {
	prefix, err := prefixOf(from)
	if err != nil {
		return up, err
	}
	dir, err := os.MkdirTemp(scratch, "plugin-")
	if err != nil {
		return up, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	r, err := repo.Open(ctx, dir)
	if err != nil {
		return up, err
	}
	snapshot, err := r.Fetch(ctx, remote, time.Now())
	if err != nil {
		return up, reworded(err)
	}
	tags, err := r.Tags(ctx)
	if err != nil {
		return up, err
	}
	up.Version = cmp.Or(from.Ref, highest(tags), snapshot.Default)
	if up.Commit, err = r.Revision(ctx, up.Version); up.Commit == "" {
		return up, cmp.Or[error](err, swarm.Errorf(swarm.Invalid, "%s has no tag, branch or commit %.80q", remote.URL, up.Version).WithHint("name one that it has with --ref"))
	}
	up.Files, err = filesAt(ctx, r, up.Commit, prefix)
	return up, err
}

// prefixOf returns what the paths of a plugin's files start with in its source.
func prefixOf(from swarm.PluginSource) (string, error) {
	folder := path.Clean(from.Path)
	if !fs.ValidPath(folder) {
		return "", swarm.Errorf(swarm.Invalid, "the path %.80q is outside the source", from.Path).WithHint("write it like plugins/review")
	}
	return strings.TrimPrefix(folder+"/", "./"), nil
}

// highest returns the tag of the highest release, or if there is none of the highest pre-release.
func highest(tags []string) string {
	version := func(tag string) string { return "v" + strings.TrimPrefix(tag, "v") }
	tags = slices.DeleteFunc(tags, func(tag string) bool {
		return !semver.IsValid(version(tag)) || !strings.ContainsAny(tag, "v.") // a bare number is a build's, or a date
	})
	if releases := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return semver.Prerelease(version(tag)) != "" }); len(releases) > 0 {
		tags = releases
	}
	if len(tags) == 0 {
		return ""
	}
	return slices.MaxFunc(tags, func(a, b string) int { return semver.Compare(version(a), version(b)) })
}

var kinds = map[string]swarm.FileKind{"100755": swarm.FileProgram, "120000": swarm.FileLink, "160000": swarm.FileSubmodule}

func filesAt(ctx context.Context, r *repo.Repo, commit, prefix string) (files []swarm.PluginFile, _ error) {
	entries, err := r.Files(ctx, commit)
	maps.DeleteFunc(entries, func(name string, _ repo.Entry) bool { return !strings.HasPrefix(name, prefix) })
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, entry := range entries {
		if kinds[entry.Mode] != swarm.FileSubmodule {
			ids = append(ids, entry.ID)
		}
	}
	blobs, err := r.Blobs(ctx, ids, swarm.MaxPluginSize, swarm.MaxPluginSize)
	if err != nil {
		return nil, err
	}
	var read bulk
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		if err := read.add(name, blobs[entry.ID].Size); err != nil {
			return nil, err
		}
		files = append(files, swarm.PluginFile{Path: name[len(prefix):], Kind: cmp.Or(kinds[entry.Mode], swarm.FilePlain), Data: []byte(blobs[entry.ID].Data)})
	}
	return files, nil
}

// landmarks tell a plugin from a folder that was named by mistake, whose files are to be sent nowhere.
var landmarks = []string{skill.ManifestFile, skill.File, "skills", "roles", "workflows"}

// ReadFolder reads a plugin from this machine: as Fetch would if the folder is the top of a git repository, and else as it is.
func ReadFolder(ctx context.Context, from swarm.PluginSource) (up swarm.PluginUpload, _ error) {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(from.Source, name)); return err == nil }
	if has(".git") || (has("HEAD") && has("objects")) {
		return Fetch(ctx, "", repo.Remote{URL: from.Source}, from)
	}
	if from.Ref != "" {
		return up, swarm.Errorf(swarm.Invalid, "%s is not the top of a git repository, so it has no refs", from.Source).WithHint("leave --ref out, or name the top and give --path")
	}
	prefix, err := prefixOf(from)
	if err != nil {
		return up, err
	}
	if !slices.ContainsFunc(landmarks, func(name string) bool { return has(prefix + name) }) {
		return up, swarm.Errorf(swarm.Invalid, "%s is no plugin: %s", filepath.Join(from.Source, prefix), nothingFound)
	}
	var read bulk
	folder := os.DirFS(filepath.Join(from.Source, prefix))
	err = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || entry.Name() == ".git" || (!entry.Type().IsRegular() && entry.Type() != fs.ModeSymlink) {
			return err
		}
		if err := read.add(name, info.Size()); err != nil {
			return err
		}
		file, err := readEntry(folder, name, info.Mode())
		up.Files = append(up.Files, file)
		return err
	})
	return up, err
}

func readEntry(folder fs.FS, name string, mode fs.FileMode) (swarm.PluginFile, error) {
	if mode.Type() == fs.ModeSymlink {
		target, err := fs.ReadLink(folder, name)
		return swarm.PluginFile{Path: name, Kind: swarm.FileLink, Data: []byte(target)}, err
	}
	data, err := fs.ReadFile(folder, name)
	if mode&0o100 != 0 {
		return swarm.PluginFile{Path: name, Kind: swarm.FileProgram, Data: data}, err
	}
	return swarm.PluginFile{Path: name, Kind: swarm.FilePlain, Data: data}, err
}
