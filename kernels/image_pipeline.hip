// Filters a picture, with a thread for each pixel. All arithmetic is in integers, so that every
// device gives the same bytes.
//
// A neighbour counts in proportion to its alpha, so the colour under a transparent pixel never
// shows. Beyond the border, the nearest pixel is repeated.

enum Filter : unsigned { BLUR, SHARPEN, EDGES };

// Interleaved samples: grey or RGB, and then alpha if the number of channels is even.
template <typename T>
struct Picture {
    static constexpr long long FULL = (T)-1;

    const T* samples;
    long long width, height;
    unsigned channels;

    __device__ bool has_alpha() const { return channels % 2 == 0; }
    __device__ unsigned colours() const { return channels < 3 ? 1 : 3; }
    __device__ long long alpha(const T* pixel) const {
        return has_alpha() ? pixel[channels - 1] : FULL;
    }
    __device__ const T* at(long long x, long long y) const {
        return samples + (within(y, height - 1) * width + within(x, width - 1)) * channels;
    }
    __device__ static long long within(long long value, long long last) {
        return value < 0 ? 0 : value > last ? last : value;
    }
};

// A 5 x 5 binomial blur. To sharpen is to move as far away from that.
template <typename T>
__device__ void smooth(Picture<T> in, long long x, long long y, bool sharpens, T* out) {
    const int taps[5] = {1, 4, 6, 4, 1};
    long long sums[3] = {}, total = 0;
    for (int dy = -2; dy <= 2; dy++) {
        for (int dx = -2; dx <= 2; dx++) {
            const T* pixel = in.at(x + dx, y + dy);
            long long weight = taps[dx + 2] * taps[dy + 2] * in.alpha(pixel);
            total += weight;
            for (unsigned c = 0; c < in.colours(); c++) sums[c] += weight * pixel[c];
        }
    }
    const T* centre = in.at(x, y);
    long long alpha = sharpens ? in.alpha(centre) : (total + 128) / 256;
    for (unsigned c = 0; c < in.colours(); c++) {
        long long mean = total > 0 ? (sums[c] + total / 2) / total : 0;
        long long value = sharpens ? in.within(2 * centre[c] - mean, in.FULL) : mean;
        out[c] = alpha > 0 ? (T)value : 0;
    }
    if (in.has_alpha()) out[in.channels - 1] = (T)alpha;
}

// Sobel's gradient, scaled so that a straight step from black to white is white.
template <typename T>
__device__ void edges(Picture<T> in, long long x, long long y, T* out) {
    const T* centre = in.at(x, y);
    for (unsigned c = 0; c < in.colours(); c++) {
        long long across = 0, down = 0;
        for (int dy = -1; dy <= 1; dy++) {
            for (int dx = -1; dx <= 1; dx++) {
                const T* pixel = in.at(x + dx, y + dy);
                long long step = (pixel[c] - centre[c]) * in.alpha(pixel);
                across += dx * (dy == 0 ? 2 : 1) * step;
                down += dy * (dx == 0 ? 2 : 1) * step;
            }
        }
        long long slope = (across < 0 ? -across : across) + (down < 0 ? -down : down);
        out[c] = in.alpha(centre) > 0 ? (T)in.within(slope / (4 * in.FULL), in.FULL) : 0;
    }
    if (in.has_alpha()) out[in.channels - 1] = centre[in.channels - 1];
}

template <typename T>
__device__ void apply(const unsigned char* in, unsigned char* out, size_t len, unsigned width,
                      unsigned channels, unsigned filter) {
    if (width == 0 || channels == 0 || channels > 4) return;
    // The height comes from the length, so that no arguments can lead out of bounds.
    long long height = len / sizeof(T) / channels / width;
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    long long x = i % width, y = i / width;
    if (y >= height) return;

    Picture<T> picture = {(const T*)in, width, height, channels};
    T* pixel = (T*)out + i * channels;
    if (filter == EDGES) {
        edges(picture, x, y, pixel);
    } else {
        smooth(picture, x, y, filter == SHARPEN, pixel);
    }
}

__global__ void filter_picture(const unsigned char* in, size_t in_len, unsigned char* out,
                               size_t out_len, unsigned width, unsigned channels,
                               unsigned sample_bytes, unsigned filter) {
    if (in_len != out_len) return;
    if (sample_bytes == 1) {
        apply<unsigned char>(in, out, in_len, width, channels, filter);
    } else if (((size_t)in | (size_t)out) % 2 == 0) {
        apply<unsigned short>(in, out, in_len, width, channels, filter);
    }
}
