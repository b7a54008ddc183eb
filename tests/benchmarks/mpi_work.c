// The MPI program of the benchmarks. With no argument, each rank prints the result of an allreduce.
// Given REPETITIONS and SMALL_TRIPS, two ranks also compute and exchange messages, and rank 0
// prints the median seconds for a piece of computation, for a small message, and for a byte of a
// large one.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { large_bytes = 1 << 20, cells = 1 << 12, most_repetitions = 99 };

static int rank;
static char message[large_bytes];

static double compute(void) {
    static double cell[cells];
    const double start = MPI_Wtime();
    for (int sweep = 0; sweep < 200; ++sweep) {
        for (int i = 1; i < cells; ++i) cell[i] = 0.5 * cell[i - 1] + 0.25 * cell[i] + 1;
    }
    double total = 0;
    MPI_Allreduce(&cell[cells - 1], &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (total < 7.99 || total > 8.01) MPI_Abort(MPI_COMM_WORLD, 1);  // each cell settles at 4
    return MPI_Wtime() - start;
}

// Rank 1 adds one to the last byte on each trip.
static double one_way(int bytes, int trips) {
    message[bytes - 1] = 0;
    const double start = MPI_Wtime();
    for (int trip = 0; trip < trips; ++trip) {
        if (rank == 0) MPI_Send(message, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(message, bytes, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) continue;
        message[bytes - 1] = (char)((message[bytes - 1] + 1) % 100);
        MPI_Send(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    }
    if (message[bytes - 1] != trips % 100) MPI_Abort(MPI_COMM_WORLD, 1);
    return (MPI_Wtime() - start) / (2 * trips);
}

static int ascending(const void* left, const void* right) {
    const double difference = *(const double*)left - *(const double*)right;
    return (difference > 0) - (difference < 0);
}

static void measure(int repetitions, int small_trips) {
    if (repetitions < 1 || repetitions > most_repetitions) MPI_Abort(MPI_COMM_WORLD, 2);
    double seconds[3][most_repetitions];
    for (int i = 0; i < repetitions; ++i) {
        seconds[0][i] = compute();
        seconds[1][i] = one_way(8, small_trips);
        seconds[2][i] = one_way(large_bytes, 5) / large_bytes;
    }
    if (rank != 0) return;
    for (int kind = 0; kind < 3; ++kind) {
        qsort(seconds[kind], repetitions, sizeof(double), ascending);
        printf("%g ", seconds[kind][repetitions / 2]);
    }
    printf("\n");
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int own = rank + 1;
    int sum = 0;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (argc > 2) {
        measure(atoi(argv[1]), atoi(argv[2]));
    } else {
        printf("%d\n", sum);
    }
    MPI_Finalize();
    return 0;
}
