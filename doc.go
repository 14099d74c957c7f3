// Package sag is the root of SAG, the Setup-Agent. SAG takes a repository that nobody has
// configured, provisions its toolchain in a sandbox, builds it, runs its tests, and leaves a
// record that proves what happened.
//
// Three ideas shape it. The repository's own CI says how it is built, so a planner reads that, and
// a model is called only for what the planner cannot fix. Only evidence counts: the plan is frozen
// first, every command gets a receipt, and no claim moves the verdict. And there is one record, of
// which every view is a fold.
//
// This package holds no code. Start with:
//
//   - [github.com/sag/sag/phases/setup], to set a repository up in one call;
//   - [github.com/sag/sag/phases], to drive the engine from a loop of your own;
//   - [github.com/sag/sag/ci], to judge or score a record;
//   - [github.com/sag/sag/ledger], for the record and its vocabulary;
//   - [github.com/sag/sag/sandbox], to bring another driver.
package sag
