package config

import "github.com/overstory-swarm/overstory/fleet/internal/expertise"

// maxPrimeSize keeps notes to a small part of a model's context.
const maxPrimeSize = 64 << 10

func expertiseKey(s *expertise.Settings) key {
	return section(keys{
		"enabled":     set(repoLevel, &s.Enabled, trueOrFalse),
		"domains":     {lowest: repoLevel, read: list(&s.Domains, func(_ reader, n *node) (string, error) { return scalar(n, domain) })},
		"primeFormat": set(repoLevel, &s.Format, choiceOf(expertise.Markdown, expertise.XML, expertise.JSON)),
		"primeSize":   set(repoLevel, &s.Size, orZero(primeSize)),
	})
}

func domain(s string) (string, error) { return s, expertise.CheckDomain(s) }

func primeSize(s string) (int64, error) {
	n, err := size(s)
	if err != nil || n > maxPrimeSize {
		return 0, unexpected(s, "a size up to 64KiB", "write it in bytes, or like 16KiB")
	}
	return n, nil
}
