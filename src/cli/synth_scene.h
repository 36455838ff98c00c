/* A toy in the manner of PushT: a round agent pushes a T-shaped block about, near a T-shaped goal.
 * Positions are on a 512 x 512 table. */
#ifndef RF_CLI_SYNTH_SCENE_H
#define RF_CLI_SYNTH_SCENE_H

#include <stdint.h>

typedef struct scene {
    float proprio[4]; /* the agent's position and velocity */
    float action[2];  /* where it is heading */
    float block[3];   /* position and angle */
} scene;

/* From three quarters to five quarters of `mean`. */
uint64_t scene_episode_length(uint64_t seed, uint64_t episode, uint64_t mean);
void scene_play(uint64_t seed, uint64_t episode, scene *steps, uint64_t count);
/* Fills size x size x 3 bytes. */
void scene_draw(const scene *s, uint8_t *pixels, int size);

#endif
