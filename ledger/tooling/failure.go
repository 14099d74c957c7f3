package tooling

import (
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
)

// A Failure is a known way for a step to fail.
type Failure struct {
	// Name identifies it in the record, such as "jdk-too-old".
	Name string
	// Signatures are regular expressions, any of which shows the failure in a line of a step's
	// output. One that begins with literal text is searched for at the speed of a plain string.
	// A failure without signatures is a guess, tried when nothing else is known.
	Signatures []string
	// Cause says what went wrong, as a sentence without its full stop. Next is a sentence that says
	// what a user can do about it. In both, $1 stands for the signature's first group.
	Cause, Next string
	// Repair, if not nil, proposes a typed change, whose Reason completes "SAG ...". It returns nil where it has none.
	Repair func(Incident) *ledger.Repair
	// Outside is set when the cause lies outside the repository, so that no other cell of its CI can do better.
	Outside bool
}

// An Incident is a failure that was seen.
type Incident struct {
	// Project is the folder that the step ran in; Plan has the earlier repairs worked in.
	Project Project
	Plan    ledger.Plan
	Receipt *ledger.Receipt
	// Detail is the signature's first group, if it has one.
	Detail string
}

// Use proposes a toolchain in place of the one in use, or nothing if that is the same.
func (in Incident) Use(name, version string) *ledger.Repair {
	tool := ledger.Toolchain{Name: name, Version: version}
	if have := in.Receipt.Toolchains[name]; have != "" && tool.Accepts(have) {
		return nil
	}
	return &ledger.Repair{Kind: ledger.RepairToolchain, Toolchain: &tool, Reason: "uses " + tool.String()}
}

// Beside proposes a second version of a toolchain.
func (in Incident) Beside(name, version string) *ledger.Repair {
	repair := in.Use(name, version)
	if repair != nil {
		repair.Beside, repair.Reason = true, "provides "+repair.Toolchain.String()+" beside it"
	}
	return repair
}

// Install proposes packages, each written as "manager:name".
func Install(packages ...string) *ledger.Repair {
	if len(packages) == 0 {
		return nil
	}
	repair := &ledger.Repair{Kind: ledger.RepairPackage, Reason: "installs " + strings.Join(packages, ", ")}
	for _, word := range packages {
		manager, name, _ := strings.Cut(word, ":")
		repair.Packages = append(repair.Packages, ledger.Package{Manager: manager, Name: name})
	}
	return repair
}

// Extend returns a Repair that adds a word to each of the variables.
func Extend(word string, variables ...string) func(Incident) *ledger.Repair {
	return func(in Incident) *ledger.Repair {
		env := map[string]string{}
		for _, name := range variables {
			if strings.Contains(in.Plan.Env[name], word) {
				return nil
			}
			env[name] = strings.TrimSpace(in.Plan.Env[name] + " " + word)
		}
		reason := "adds " + word + " to " + strings.Join(variables, " and ")
		// The card shows only the last repair of a variable.
		if had := in.Plan.Env[variables[0]]; had != "" {
			reason += ", beside " + had
		}
		return &ledger.Repair{Kind: ledger.RepairVariable, Env: env, Reason: reason}
	}
}

// Provide proposes what provides a program: its toolchain, in the project's version, or its packages.
func (in Incident) Provide(program string) *ledger.Repair {
	set := in.Project.Set
	if set == nil {
		return nil
	}
	i := slices.IndexFunc(set.Toolchains, func(t Toolchain) bool { return slices.Contains(t.Programs, program) })
	if i < 0 {
		return Install(strings.Fields(set.Packages[program])...)
	}
	for _, kind := range set.Ecosystems {
		needs, _ := kind.Needs(in.Project, program)
		for _, tool := range needs.Toolchains {
			if tool.Name == set.Toolchains[i].Name {
				return in.Use(tool.Name, tool.Version)
			}
		}
	}
	return in.Use(set.Toolchains[i].Name, "")
}

// UseRange returns a Repair that uses the best release of a toolchain that the detail, a range, allows.
func UseRange(t Toolchain) func(Incident) *ledger.Repair {
	return func(in Incident) *ledger.Repair {
		version := t.Releases.Best(in.Detail, NoLimit)
		if version == "" {
			version, _ = t.Releases.Resolve(in.Detail, time.Now())
		}
		return in.Use(t.Name, version)
	}
}

// UseNewest returns a Repair that uses a toolchain's newest release, unless the plan does so already.
func UseNewest(name string) func(Incident) *ledger.Repair {
	return func(in Incident) *ledger.Repair {
		tool := ledger.Toolchain{Name: name}
		if slices.ContainsFunc(in.Plan.Toolchains, tool.Same) {
			return nil
		}
		return &ledger.Repair{Kind: ledger.RepairToolchain, Toolchain: &tool, Reason: "uses the newest " + name}
	}
}

// A Dating says how the installers that go with a toolchain are kept from releases after a date.
type Dating struct {
	Toolchain string
	// Variables are each set to the date, in RFC 3339. The value here is the one that lifts the limit.
	Variables map[string]string
	// Locks are the files with which a project needs no date.
	Locks []string
}
