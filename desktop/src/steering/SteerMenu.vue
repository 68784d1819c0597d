<!-- The menu that steers a child's task from its parent's side. Each item says what it does to the task's files. -->
<script setup lang="ts">
import { ChevronDown, Ellipsis } from '@lucide/vue'
import { DropdownMenuItem, DropdownMenuSeparator } from 'reka-ui'
import { computed } from 'vue'
import IconButton from '../controls/IconButton.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import type { Execution } from '../server/wire'
import { actionsOn } from './actions'
import { nameOf, offerAction } from './offer'

const props = defineProps<{ execution: Execution; executions: readonly Execution[]; compact?: boolean }>()
const emit = defineEmits<{ review: [execution: Execution] }>()
const actions = computed(() => actionsOn(props.execution, props.executions))
const label = computed(() => t('steer.menuOf', { name: nameOf(props.execution) }))
</script>

<template>
  <PopupMenu>
    <template #button>
      <IconButton v-if="compact" :icon="Ellipsis" :label />
      <button v-else type="button" class="button small" :aria-label="label">
        {{ t('steer.menu') }}<ChevronDown />
      </button>
    </template>
    <DropdownMenuItem v-for="action in actions" :key="action" @select="offerAction(action, execution)">
      <div>
        {{ t(`steer.${action}`) }}
        <p class="meta">{{ t(`effect.${action}`) }}</p>
      </div>
    </DropdownMenuItem>
    <DropdownMenuSeparator v-if="actions.length" />
    <DropdownMenuItem @select="emit('review', execution)">{{ t('review.task') }}</DropdownMenuItem>
  </PopupMenu>
</template>
