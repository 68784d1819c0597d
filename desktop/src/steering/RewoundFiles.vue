<!-- Which files a rewind, an undo or a redo changed, and which it left as they were, and why. -->
<script setup lang="ts">
import { computed } from 'vue'
import { t } from '../locales'
import type { Rewound } from '../server/wire'
import PathList from './PathList.vue'

const props = defineProps<{ outcome: Partial<Rewound>; redone: boolean }>()

const changed = computed(() => (props.outcome.rewound ?? []).map((path) => ({ path })))
const left = computed(() =>
  (props.outcome.not_rewound ?? []).map(({ path, reason }) => ({ path, remark: t(`notRewound.${reason}`) })),
)
</script>

<template>
  <div class="stack">
    <PathList
      v-if="changed.length"
      :heading="t(redone ? 'steer.redone' : 'steer.rewound', { n: changed.length })"
      :files="changed"
    />
    <p v-else>{{ t('steer.nothingChanged') }}</p>
    <PathList v-if="left.length" :heading="t('steer.notRewound', { n: left.length })" :files="left" />
    <p v-if="outcome.head_moved" class="meta">{{ t('steer.headMoved') }}</p>
  </div>
</template>
