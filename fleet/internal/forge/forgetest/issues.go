package forgetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/overstory-swarm/overstory/fleet/internal/forge"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

func keepsIssues(t *testing.T, stage Stage) {
	f, ctx := stage.Forge(""), t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listed := func(label, want string) {
		t.Helper()
		issues, err := f.Issues(ctx, label)
		check(err)
		slices.SortFunc(issues, func(a, b forge.Issue) int { return cmp.Compare(a.Number, b.Number) })
		var got []string
		for _, issue := range issues {
			got = append(got, fmt.Sprintf("%s:%v", issue.Title, issue.ByWriter))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("the issues with the label %s are %q, want %q", label, got, want)
		}
	}
	ours := stage.Issue(t, true, "ours", "for agents")
	stage.Issue(t, false, "theirs", "for agents", "bug")
	stage.Issue(t, true, "other", "bug")
	listed("unheard-of", "")
	made, err := f.OpenIssue(ctx, "made", "Añade <b>x</b>", []string{"for agents", "new"})
	check(err)
	listed("for agents", "ours:true theirs:false made:true")

	check(f.EditIssue(ctx, ours, forge.IssueEdit{Closed: new(true), Comment: "Done."}))
	check(f.EditIssue(ctx, made.Number, forge.IssueEdit{Title: new("renamed"), Labels: []string{"newer"}}))
	listed("for agents", "theirs:false")
	if got, err := f.Issue(ctx, made.Number); err != nil || fmt.Sprint(got.Title, got.Labels, got.Body, got.Closed) != "renamed[newer]Añade <b>x</b>false" || got.URL == "" {
		t.Errorf("after a change: %+v, %v", got, err)
	}
	if got, err := f.Issue(ctx, ours); err != nil || !got.Closed || len(got.Labels) != 1 || !slices.Equal(stage.IssueComments(t, ours), []string{"Done."}) {
		t.Errorf("closed: %+v, %v, with the comments %q", got, err, stage.IssueComments(t, ours))
	}
	check(f.EditIssue(ctx, ours, forge.IssueEdit{Closed: new(false)}))
	listed("for agents", "ours:true theirs:false")
	if _, err := f.Issue(ctx, 9999); swarm.CodeOf(err) != swarm.NotFound {
		t.Errorf("one that is not there: %v", err)
	}
}
