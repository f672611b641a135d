// Everything around a cluster kernel, as one program, since each build costs a driver's start-up.
#include "pairlist/team.clh"

#include "pairlist/sort.cl"
#include "pairlist/search.cl"
#include "pairlist/prune.cl"
#include "pairlist/shares.cl"
#include "pairlist/slots.cl"
#include "nonbonded/totals.cl"
