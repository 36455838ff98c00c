#include "cli/synth_scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TABLE 512.0f
#define AGENT_RADIUS 15.0f
#define TEE_REACH 100.0f /* no part of a T is further from its centre */

/* POSIX fixes this generator, so a seed gives the same numbers everywhere. */
typedef struct rng {
    unsigned short state[3];
} rng;

static rng rng_for(uint64_t seed, uint64_t episode)
{
    uint64_t x = (seed * 0x9e3779b97f4a7c15u + episode + 1) * 0xbf58476d1ce4e5b9u;
    x ^= x >> 29;
    return (rng){{(unsigned short)x, (unsigned short)(x >> 24), (unsigned short)(x >> 48)}};
}

static float roll(rng *d, float low, float high)
{
    return low + (high - low) * (float)erand48(d->state);
}

static float clamp(float value, float low, float high)
{
    return value < low ? low : value > high ? high : value;
}

uint64_t scene_episode_length(uint64_t seed, uint64_t episode, uint64_t mean)
{
    rng d = rng_for(~seed, episode);
    return mean - mean / 4 + (uint64_t)nrand48(d.state) % (mean / 4 * 2 + 1);
}

static float box_distance(float x, float y, float half_width, float half_height)
{
    float dx = fabsf(x) - half_width, dy = fabsf(y) - half_height;
    return dx > dy ? dx : dy;
}

typedef struct pose {
    float x, y, cos, sin;
} pose;

static pose pose_of(const float *block)
{
    return (pose){block[0], block[1], cosf(block[2]), sinf(block[2])};
}

/* Distances are negative inside a shape. */
static float tee_distance(pose p, float x, float y)
{
    float u = (x - p.x) * p.cos + (y - p.y) * p.sin, v = (y - p.y) * p.cos - (x - p.x) * p.sin;
    float bar = box_distance(u, v + 30, 60, 15), stem = box_distance(u, v - 15, 15, 60);
    return bar < stem ? bar : stem;
}

static float disc_distance(pose p, float x, float y)
{
    return hypotf(x - p.x, y - p.y) - AGENT_RADIUS;
}

static void advance(scene *s, rng *d)
{
    float *at = s->proprio, *velocity = s->proprio + 2;
    for (int axis = 0; axis < 2; axis++) {
        velocity[axis] = 0.6f * velocity[axis] + 0.06f * (s->action[axis] - at[axis]);
        at[axis] += velocity[axis];
    }
    if (tee_distance(pose_of(s->block), at[0], at[1]) < AGENT_RADIUS) {
        s->block[2] +=
            2e-4f * ((at[0] - s->block[0]) * velocity[1] - (at[1] - s->block[1]) * velocity[0]);
        for (int axis = 0; axis < 2; axis++)
            s->block[axis] = clamp(s->block[axis] + 0.8f * velocity[axis], 90, TABLE - 90);
    }
    float spread = roll(d, 0, 1) < 0.08f ? 140 : 0;
    for (int axis = 0; axis < 2; axis++) {
        float aim = spread > 0 ? s->block[axis] + roll(d, -spread, spread) : s->action[axis];
        s->action[axis] = clamp(aim + roll(d, -4, 4), 20, TABLE - 20);
    }
}

void scene_play(uint64_t seed, uint64_t episode, scene *steps, uint64_t count)
{
    rng d = rng_for(seed, episode);
    scene s = {0};
    for (int axis = 0; axis < 2; axis++) {
        s.proprio[axis] = roll(&d, 50, TABLE - 50);
        s.action[axis] = s.block[axis] = roll(&d, 100, TABLE - 100);
    }
    s.block[2] = roll(&d, 0, 6.2832f);
    for (uint64_t i = 0; i < count; i++) {
        steps[i] = s;
        advance(&s, &d);
    }
}

/* Edges are blended over a pixel, as a renderer's are: that decides how well frames compress. */
static void paint(uint8_t *pixels, int size, float (*distance)(pose, float, float), pose p,
                  float reach, const uint8_t *colour)
{
    float scale = (float)size / TABLE, edge = (float)size;
    int top = (int)clamp((p.y - reach) * scale - 1, 0, edge);
    int bottom = (int)clamp((p.y + reach) * scale + 2, 0, edge);
    int left = (int)clamp((p.x - reach) * scale - 1, 0, edge);
    int right = (int)clamp((p.x + reach) * scale + 2, 0, edge);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            float away = distance(p, ((float)x + 0.5f) / scale, ((float)y + 0.5f) / scale);
            float cover = clamp(0.5f - away * scale, 0, 1);
            uint8_t *pixel = pixels + ((size_t)y * (size_t)size + (size_t)x) * 3;
            for (int c = 0; cover > 0 && c < 3; c++)
                pixel[c] = (uint8_t)lrintf((float)pixel[c] + cover * (float)(colour[c] - pixel[c]));
        }
    }
}

void scene_draw(const scene *s, uint8_t *pixels, int size)
{
    static const uint8_t green[] = {144, 238, 144}, grey[] = {119, 136, 153},
                         blue[] = {65, 105, 225};
    static const float goal[] = {TABLE / 2, TABLE / 2, 0.7854f};
    size_t side = (size_t)size, wall = side / 74;
    memset(pixels, 211, side * side * 3);
    for (size_t y = wall; y < side - wall; y++)
        memset(pixels + (y * side + wall) * 3, 255, (side - 2 * wall) * 3);
    paint(pixels, size, tee_distance, pose_of(goal), TEE_REACH, green);
    paint(pixels, size, tee_distance, pose_of(s->block), TEE_REACH, grey);
    paint(pixels, size, disc_distance, (pose){s->proprio[0], s->proprio[1], 1, 0}, AGENT_RADIUS,
          blue);
}
