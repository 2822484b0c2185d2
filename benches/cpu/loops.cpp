// The baselines: the kernels' work as plain loops, with an equal share for each thread.
#include <thread>
#include <vector>

// Not OpenMP, whose threads would spin on into the other contender's turn.
template <class Body> static void in_parallel(int threads, long count, Body body) {
    std::vector<std::thread> others;
    for (int i = 1; i < threads; ++i) {
        others.emplace_back(body, count * i / threads, count * (i + 1) / threads);
    }
    body(0, count / threads);
    for (std::thread& other : others) other.join();
}

extern "C" void vector_add(const float* a, const float* b, float* sum, int len, int threads) {
    in_parallel(threads, len, [=](int first, int end) {
        for (int i = first; i < end; ++i) sum[i] = a[i] + b[i];
    });
}

extern "C" void matrix_product(const float* a, const float* b, float* out, int side, int threads) {
    in_parallel(threads, side, [=](int first, int end) {
        for (int row = first; row < end; ++row) {
            float* sums = out + row * side;
            for (int column = 0; column < side; ++column) sums[column] = 0;
            for (int k = 0; k < side; ++k) {
                const float factor = a[row * side + k];
                for (int column = 0; column < side; ++column) {
                    sums[column] += factor * b[k * side + column];
                }
            }
        }
    });
}
