<!-- Runs the scripted demo in one click. -->
<script setup lang="ts">
import { Play } from '@lucide/vue'
import { ref } from 'vue'
import { user } from '../account/account'
import { t } from '../locales'
import { failedWith } from '../server/rest'
import type { Session } from '../server/wire'
import { report } from '../shell/alerts'
import { go } from '../shell/route'
import { sendMessage } from './drafts'
import { DEMO_MODEL } from './models'
import { createSession } from './sessions'

const busy = ref(false)

/** The demo reads its workspace, so it gets the folder that the server was started in, where that is allowed. */
async function createDemo(): Promise<Session> {
  const demo = { title: t('demo.title'), modelName: DEMO_MODEL }
  if (!user.value?.isAdmin) return createSession(demo)
  return createSession({ ...demo, workspace: '.' }).catch((error: unknown) =>
    failedWith(error, 400, 403) ? createSession(demo) : Promise.reject(error),
  )
}

async function run(): Promise<void> {
  busy.value = true
  try {
    const { id } = await createDemo()
    sendMessage(id, t('demo.message'))
    go({ page: 'session', id })
  } catch (error) {
    report(error)
    busy.value = false
  }
}
</script>

<template>
  <section class="demo card line wrap">
    <svg viewBox="0 0 96 56" aria-hidden="true">
      <path class="track" d="M8 12h80M8 28h80M8 44h80" />
      <path class="done" d="M8 12h54" />
      <path class="cut" d="M14 28h26" />
      <path class="live" d="M46 28h42M22 44h66" />
      <path class="turn" d="m43 20 8 8-8 8-8-8z" />
    </svg>
    <div class="words">
      <h2 class="line wrap">
        {{ t('demo.heading') }} <span class="chip ask">{{ t('demo.scripted') }}</span>
      </h2>
      <p class="muted">{{ t('demo.about') }}</p>
    </div>
    <button type="button" class="button primary" :disabled="busy" @click="run"><Play />{{ t('demo.run') }}</button>
  </section>
</template>

<style scoped>
.demo {
  padding: 16px;
  border-radius: 12px;
  background: var(--panel);
  gap: 12px 16px;
}
.words {
  display: grid;
  flex: 1 1 200px;
  gap: 3px;
}
.demo > svg {
  width: 84px;
  stroke-linecap: round;
  stroke-width: 7;
}
.track {
  stroke: var(--line);
}
.done {
  stroke: var(--good);
}
.cut {
  stroke: color-mix(in srgb, var(--turn) 45%, var(--panel));
}
.live {
  stroke: var(--accent);
}
.turn {
  fill: var(--turn);
  stroke: var(--panel);
  stroke-width: 2;
}
</style>
