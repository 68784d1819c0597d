<!-- The theme, the language, notifications and signing out. -->
<script setup lang="ts">
import { Bell, Check, LogOut, Settings2 } from '@lucide/vue'
import { DropdownMenuCheckboxItem, DropdownMenuItem, DropdownMenuSeparator } from 'reka-ui'
import { signOut, user } from '../account/account'
import IconButton from '../controls/IconButton.vue'
import MenuChoice from '../controls/MenuChoice.vue'
import PopupMenu from '../controls/PopupMenu.vue'
import { language, LANGUAGES, t } from '../locales'
import { theme } from './layout'
import { canNotify, notifies, toggleNotifications } from './notifications'

const THEMES = ['auto', 'light', 'dark'] as const
</script>

<template>
  <PopupMenu>
    <template #button>
      <IconButton large :icon="Settings2" :label="t('settings.title')" />
    </template>
    <MenuChoice
      v-model="theme"
      :label="t('settings.theme')"
      :options="THEMES.map((value) => ({ value, name: t(`settings.${value}`) }))"
    />
    <DropdownMenuSeparator />
    <MenuChoice v-model="language" :label="t('settings.language')" :options="LANGUAGES" />
    <template v-if="user">
      <DropdownMenuSeparator />
      <DropdownMenuCheckboxItem :model-value="notifies" :disabled="!canNotify" @select="toggleNotifications">
        <Bell />
        <div class="grow">
          {{ t('notifications.title') }}
          <p class="meta">{{ t(canNotify ? 'notifications.about' : 'notifications.unavailable') }}</p>
        </div>
        <Check v-if="notifies" />
      </DropdownMenuCheckboxItem>
      <DropdownMenuItem @select="signOut"><LogOut />{{ t('settings.signOut') }}</DropdownMenuItem>
    </template>
  </PopupMenu>
</template>
