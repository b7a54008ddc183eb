// Asks of a PMIx server what an MPICH that was built for PMIx does, as Ubuntu's is.
//
//     pmix_probe [spawn]
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pmix_proc_t self;

static void must(pmix_status_t status, const char* what) {
    if (status == PMIX_SUCCESS) return;
    fprintf(stderr, "%s: %s\n", what, PMIx_Error_string(status));
    exit(1);
}

static pmix_proc_t process(const char* nspace, pmix_rank_t rank) {
    pmix_proc_t made = {.rank = rank};
    snprintf(made.nspace, sizeof made.nspace, "%s", nspace);
    return made;
}

// Null if there is none. No flag says that the key is optional, so the server is asked too.
static pmix_value_t* find(const pmix_proc_t* owner, const char* key) {
    pmix_value_t* value = NULL;
    const pmix_status_t status = PMIx_Get(owner, key, NULL, 0, &value);
    if (status == PMIX_ERR_NOT_FOUND) return NULL;
    must(status, key);
    return value;
}

static pmix_value_t* get(const pmix_proc_t* owner, const char* key) {
    pmix_value_t* value = find(owner, key);
    must(value == NULL ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, key);
    return value;
}

static void put(const char* key, char* text) {
    pmix_value_t value = {.type = PMIX_STRING, .data.string = text};
    must(PMIx_Put(PMIX_GLOBAL, key, &value), "put");
    must(PMIx_Commit(), "commit");
}

static void fence(const pmix_proc_t* members, size_t count) {
    const pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                 .value = {.type = PMIX_BOOL, .data.flag = true}};
    must(PMIx_Fence(members, count, &collect, 1), "fence");
}

static void meet(const char* children, const pmix_proc_t* parent) {
    const pmix_proc_t members[] = {process(children, PMIX_RANK_WILDCARD), *parent};
    fence(members, 2);
}

static void report_nodes(void) {
    char* nodes = NULL;
    must(PMIx_Resolve_nodes(self.nspace, &nodes), "nodes");
    for (const char* node = strtok(nodes, ","); node != NULL; node = strtok(NULL, ",")) {
        pmix_proc_t* peers = NULL;
        size_t count = 0;
        must(PMIx_Resolve_peers(node, self.nspace, &peers, &count), "peers");
        printf(" node");
        for (size_t at = 0; at < count; ++at) printf(" %u", peers[at].rank);
    }
}

static void spawn(char* program) {
    char* arguments[] = {program, NULL};
    const pmix_app_t app = {.cmd = program, .argv = arguments, .maxprocs = 2};
    pmix_nspace_t children;
    put("port", "the parent's port");
    must(PMIx_Spawn(NULL, 0, &app, 1, children), "spawn");
    meet(children, &self);
}

int main(int argc, char** argv) {
    must(PMIx_Init(&self, NULL, 0), "init");
    const pmix_proc_t job = process(self.nspace, PMIX_RANK_WILDCARD);
    const pmix_proc_t first = process(self.nspace, 0);
    const uint32_t size = get(&job, PMIX_JOB_SIZE)->data.uint32;
    const pmix_value_t* parent = find(&self, PMIX_PARENT_ID);
    printf("%u of %u app %u", self.rank, size, get(&self, PMIX_APPNUM)->data.uint32);

    pmix_value_t* absent = NULL;
    if (PMIx_Get(&first, PMIX_FABRIC_COORDINATES, NULL, 0, &absent) == PMIX_SUCCESS) return 1;
    // MPICH does without these, but only after libpmix has waited for them.
    get(NULL, "PMI_hwloc_xmlfile");
    get(NULL, "PMI_mpi_memory_alloc_kinds");
    report_nodes();

    char card[32];
    snprintf(card, sizeof card, "card-%u", self.rank);
    put("card", card);
    fence(&job, 1);
    const pmix_proc_t next = process(self.nspace, (self.rank + 1) % size);
    printf(" next %s", get(&next, "card")->data.string);

    if (parent != NULL) {
        printf(" has %s", get(parent->data.proc, "port")->data.string);
        meet(self.nspace, parent->data.proc);
    } else if (argc > 1 && self.rank == size - 1) {
        spawn(argv[0]);
    }
    puts("");
    must(PMIx_Finalize(NULL, 0), "finalize");
    return 0;
}
