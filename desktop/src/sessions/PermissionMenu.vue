<!-- Changes a session's permission level, and leads to the approvals that it remembers. -->
<script setup lang="ts">
import { ChevronDown, ListChecks, Shield } from '@lucide/vue'
import { DropdownMenuItem, DropdownMenuSeparator } from 'reka-ui'
import { ref } from 'vue'
import MenuChoice from '../controls/MenuChoice.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { t } from '../locales'
import RememberedApprovals from '../prompts/RememberedApprovals.vue'
import type { Session } from '../server/wire'
import { report } from '../shell/alerts'
import { permissionOptions } from './permissions'
import { updateSession } from './sessions'

defineProps<{ session: Session }>()
const showsRemembered = ref(false)
</script>

<template>
  <PopupMenu align="start">
    <template #button>
      <button type="button" class="button quiet small" :title="t('form.permission')">
        <Shield />{{ t(`permission.${session.permissionLevel}`) }}<ChevronDown />
      </button>
    </template>
    <MenuChoice
      :label="t('form.permission')"
      :options="permissionOptions(session.executionMode)"
      :model-value="session.permissionLevel"
      @update:model-value="(permissionLevel) => updateSession(session.id, { permissionLevel }).catch(report)"
    />
    <DropdownMenuSeparator />
    <DropdownMenuItem @select="showsRemembered = true"><ListChecks />{{ t('remembered.title') }}</DropdownMenuItem>
  </PopupMenu>
  <RememberedApprovals v-if="showsRemembered" :session-id="session.id" @close="showsRemembered = false" />
</template>
